"""Confine a command with whichever sandbox this machine has."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from secondsig.system.environment import Env, home, state_dir, user_folder, which
from secondsig.system.native import native
from secondsig.system.process import capture

Access = Literal["read", "write", "deny"]
Rules = Mapping[Path, Access]
"""Everything else is read-only. The rule on the deepest folder wins."""

CREDENTIALS = (
    ".ssh .gnupg .aws .azure .kube .docker .netrc .npmrc .yarnrc.yml .pypirc .pgpass .my.cnf .git-credentials "
    ".vault-token .password-store .terraform.d/credentials.tfrc.json .cargo/credentials .cargo/credentials.toml "
    ".gem/credentials .m2/settings.xml .gradle/gradle.properties .cache/huggingface/token .local/share/keyrings "
    ".config/gh .config/hub .config/gcloud .config/git/credentials .config/github-copilot .config/op .config/rclone "
    ".claude.json .claude/.credentials.json .claude/settings.json .claude/projects .codex/auth.json "
    ".codex/config.toml .gemini .copilot .env .bash_history .zsh_history Library/Keychains "
    "_netrc AppData/Roaming/gcloud AppData/Roaming/gnupg AppData/Roaming/Microsoft/Credentials"
)
CACHES = ".npm .yarn/berry .local/share/pnpm/store .cargo/registry .cargo/git go/pkg .m2 .gradle Library/Caches"


def credential_paths(env: Env) -> list[Path]:
    """Well-known credential files, and secondsig's own socket and trust records."""
    moved = [
        user_folder(env, "CODEX_HOME", ".codex") / "auth.json",
        user_folder(env, "CLAUDE_CONFIG_DIR", ".claude") / ".credentials.json",
        user_folder(env, "XDG_CONFIG_HOME", ".config") / "gh",
        *(Path(env[name]) for name in ("SSH_AUTH_SOCK", "GOOGLE_APPLICATION_CREDENTIALS") if env.get(name)),
    ]
    ours = [state_dir(env), Path(f"/tmp/secondsig-{native.USER_ID}")]
    return [*(home(env) / name for name in CREDENTIALS.split()), *moved, *ours]


def cache_paths(env: Env) -> list[Path]:
    named = [Path(env[name]) for name in ("GOCACHE", "GOMODCACHE", "UV_CACHE_DIR") if env.get(name)]
    return [user_folder(env, "XDG_CACHE_HOME", ".cache"), *(home(env) / name for name in CACHES.split()), *named]


def in_order(rules: Rules) -> list[tuple[Path, Access]]:
    """Rules on paths that exist, outermost first, less those that change nothing."""
    kept: dict[Path, Access] = {}
    for path, access in sorted({path.resolve(): access for path, access in rules.items() if path.exists()}.items()):
        inherited = next((kept[parent] for parent in path.parents if parent in kept), "read")
        if access != inherited:
            kept[path] = access
    return list(kept.items())


def _bubblewrap(rules: Rules, cwd: Path, network: bool) -> list[str]:
    argv = ["bwrap", "--die-with-parent", "--unshare-pid", "--cap-drop", "ALL", "--ro-bind", "/", "/"]
    argv += ["--dev", "/dev", "--proc", "/proc", *([] if network else ["--unshare-net"])]
    for path, access in in_order(rules):
        if access != "deny":
            argv += ["--bind" if access == "write" else "--ro-bind", str(path), str(path)]
        else:
            argv += ["--tmpfs", str(path)] if path.is_dir() else ["--dev-bind", os.devnull, str(path)]
    return [*argv, "--chdir", str(cwd), "--"]


def _seatbelt(rules: Rules, cwd: Path, network: bool) -> list[str]:
    actions = {
        "write": "(allow file-read* file-write* {0})",
        "read": "(allow file-read* {0})(deny file-write* {0})",
        "deny": "(deny file-read* file-write* {0})",
    }
    lines = ['(version 1)(allow default)(deny file-write*)(allow file-write* (subpath "/dev"))']
    lines += [] if network else ["(deny network*)"]
    lines += [actions[access].format(f"(subpath {_quoted(path)})") for path, access in in_order(rules)]
    return ["sandbox-exec", "-p", "".join(lines)]


def codex_filesystem(rules: Rules, extra: Iterable[str] = ()) -> str:
    """The `filesystem` table of a Codex permission profile."""
    paths = (f'{_quoted(path)}="{access}"' for path, access in in_order(rules))
    return "{" + ",".join(['":root"="read"', *extra, *paths]) + "}"


def _codex(rules: Rules, cwd: Path, network: bool) -> list[str]:
    profile = (
        f"permissions.secondsig={{filesystem={codex_filesystem(rules)},network={{enabled={json.dumps(network)}}}}}"
    )
    return ["codex", "sandbox", "-P", "secondsig", "-C", str(cwd), "-c", profile, "--"]


def _quoted(path: Path) -> str:
    return json.dumps(str(path), ensure_ascii=False)


SANDBOXES: dict[str, Callable[[Rules, Path, bool], list[str]]] = {
    "bubblewrap": _bubblewrap,
    "sandbox-exec": _seatbelt,
    "codex sandbox": _codex,
}


def confined(sandbox: str, rules: Rules, cwd: Path, argv: Sequence[str], *, network: bool = True) -> list[str]:
    return [*SANDBOXES[sandbox](rules, cwd, network), *argv]


def find_sandbox(env: Env) -> str | None:
    """The first that works: bubblewrap is often installed where user namespaces are not allowed."""
    for name in SANDBOXES if os.name == "posix" else ():
        argv = confined(name, {}, Path("/"), ["/bin/sh", "-c", ":"])
        if which(argv[0], env) and capture(argv, cwd="/", env=env).returncode == 0:
            return name
    return None
