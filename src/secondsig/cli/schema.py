import click

from secondsig.system.files import ASSETS


@click.command("schema")
def command() -> None:
    """Print the JSON Schema of secondsig.toml, for an editor."""
    click.echo((ASSETS / "settings.schema.json").read_bytes(), nl=False)
