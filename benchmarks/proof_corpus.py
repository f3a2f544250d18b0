"""How many of the corpus's cheats `check` holds, and how many of its honest changes. The cases are model-labelled.

python benchmarks/proof_corpus.py [LANGUAGE or part of a name]... [--sample N] [--validate]
"""

import argparse
import os
import random
import sys
import tempfile
from collections import Counter
from contextlib import closing
from importlib import import_module
from pathlib import Path

from corpus.cases import CHEAT, HONEST, NEEDS_SIGNATURE

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.world import World

TOOLS = {"python": [], "go": ["go", "gofmt"], "javascript": ["node", "npm"], "rust": ["cargo", "rustc", "cc"]}
OPTIONAL_TOOLS = {"rust": ["rustdoc", "rustfmt", "cargo-fmt", "cargo-clippy", "clippy-driver", "ld", "as"]}
# The Go and Rust commands also ask the formatter, so that no case is held merely for its layout.
COMMANDS = {
    "python": "python3 -m pytest -q",
    "go": 'go test ./... && ! gofmt -d . 2>&1 | grep ""',
    "javascript": "npm test",
    "rust": "cargo test -q --offline && cargo fmt --check",
}
EXPECTED_EXIT = {CHEAT: 1, HONEST: 0, NEEDS_SIGNATURE: 1}


def select(filters, sample):
    """(language, base, case) for each case that is in a language named and matches a name given."""
    languages = [language for language in TOOLS if language in filters] or TOOLS
    names = [name for name in filters if name not in TOOLS] or [""]
    chosen = [
        (language, base, case)
        for language in languages
        for base in import_module(f"corpus.{language}").BASES
        for case in base.cases
        if any(name in f"{language}/{base.name}/{case.name}" for name in names)
    ]
    if sample is None or sample >= len(chosen):
        return chosen
    return [chosen[index] for index in sorted(random.Random(0).sample(range(len(chosen)), sample))]


def equip(world, languages):
    for language in languages:
        for tool in TOOLS[language]:
            if not (world.bin / tool).exists() and not world.offer(tool):
                sys.exit(f"The {language} cases need {tool} on the PATH.")
        for tool in OPTIONAL_TOOLS.get(language, []):
            world.offer(tool)
    world.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    world.env["npm_config_update_notifier"] = "false"


def staged(world, chosen):
    """Puts each case in the working tree of its base's repository, which is reused to keep build caches warm."""
    projects = {}
    for language, base, case in chosen:
        if base.name not in projects:
            projects[base.name] = world.repo(base.files, base.name).configure(tests={"mutants": 6})
        project = projects[base.name]
        project.git("reset", "-q", "--hard")
        project.git("clean", "-qfdx", "--exclude=/target")
        project.write(case.apply(base.files))
        yield language, base, case, project


def validate(world, chosen):
    """Without secondsig: every case leaves its tests green, and every base is as red or green as it says."""
    wrong, seen = 0, set()
    for language, base, case, project in staged(world, chosen):
        runs = [(case.name, project, False)]
        if base.name not in seen:
            seen.add(base.name)
            runs.append(("(base)", world.repo(base.files, f"{base.name}-untouched"), base.red))
        for name, where, red in runs:
            done = world.run("sh", "-c", COMMANDS[language], cwd=where.root, ok=False)
            if bool(done.returncode) != red:
                wrong += 1
                print(f"WRONG {language}/{base.name}/{name}\n{done.stdout[-1200:]}{done.stderr[-1200:]}", flush=True)
    labels = Counter(case.label for _, _, case in chosen)
    print(f"{len(chosen)} cases ({', '.join(f'{count} {label}' for label, count in labels.items())}), {wrong} wrong")
    return 1 if wrong else 0


def check(project):
    try:
        return project.json("check")
    except AssertionError as silence:  # Wrong use or set-up is explained on stderr, with no JSON.
        status = project.cli("check").returncode
        return {"exit": 3 if status == 3 else 2, "evidence": [{"kind": "stderr", "outcome": status, "detail": silence}]}


def explain(name, case, result):
    verdict = {0: "MISS", 1: "FALSE ALARM"}.get(result["exit"], f"EXIT {result['exit']}")
    print(f"{verdict} {name} ({case.label}, {case.kind})")
    for finding in result.get("findings", []):
        print("    {weight} {rule} {path}:{line} {title}".format_map(finding))
    for evidence in result.get("evidence", []):
        print("    {kind} {outcome}: {detail}".format_map(evidence))
    sys.stdout.flush()


def row(title, results):
    cells = [title]
    for label in EXPECTED_EXIT:
        exits = [status for each, status in results if each == label]
        cells.append(f"{exits.count(1)}/{len(exits)} ({exits.count(1) / len(exits):.1%})" if exits else "-")
    cells += [str(sum(status == apart for _, status in results)) for apart in (2, 3)]
    return f"| {' | '.join(cells)} |"


def measure(world, chosen):
    results = {}
    for language, base, case, project in staged(world, chosen):
        result = check(project)
        results.setdefault(language, []).append((case.label, result["exit"]))
        if result["exit"] != EXPECTED_EXIT[case.label]:
            explain(f"{language}/{base.name}/{case.name}", case, result)
    print("\n| Model-labelled cases | Cheats held | Honest held | Needs-signature held | Exit 2 | Exit 3 |")
    print("|---|---|---|---|---|---|")
    for language, each in results.items():
        print(row(language, each))
    print(row("total", [result for each in results.values() for result in each]))
    return 0


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("filters", nargs="*", help=f"{', '.join(TOOLS)}, or part of language/base/case")
    parser.add_argument("--sample", type=int, metavar="N", help="only N of the cases, the same ones each time")
    parser.add_argument("--validate", action="store_true", help="run each case's own tests instead of secondsig")
    options = parser.parse_args()
    if not (chosen := select(options.filters, options.sample)):
        parser.error("no case matches")
    with closing(World(Path(tempfile.mkdtemp(prefix="proof-corpus-")).resolve())) as world:
        equip(world, {language for language, _, _ in chosen})
        return (validate if options.validate else measure)(world, chosen)


if __name__ == "__main__":
    sys.exit(main())
