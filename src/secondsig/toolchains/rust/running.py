"""Run `cargo test`. A group is a target's root file, with " (doc)" after it for a library's doc tests."""

import posixpath
import re
import shlex
from collections import Counter
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from secondsig.toolchains.protocol import EXIT_STATUS, Case, Results, Selection, Site, inside, with_exit_status
from secondsig.toolchains.rust import libtest
from secondsig.toolchains.rust.cargo import Cargo, exists, messages
from secondsig.toolchains.rust.crates import TARGET_KINDS, manifest_of

Target = dict[str, Any]
DOC = " (doc)"
_HEADING = re.compile(r" {3,}(?:Running .* \((.+)\)|Doc-tests \S+)\n")
_DOC_TEST = re.compile(r"(.+?) - (.*?) ?\(line (\d+)\)")


def run_tests(site: Site, selection: Selection) -> Results:
    """Builds first, because `cargo test` runs nothing at all once one target does not build."""
    if not exists(site) or not (cargo := Cargo(site)).package:
        return Results()
    targets: dict[str, Target] = {site.relative(each["src_path"]): each for each in cargo.package["targets"]}
    wanted = ["--tests", "--examples"]
    if selection.others and selection.files and all(_stands_alone(targets.get(path)) for path in selection.files):
        targets = {path: targets[path] for path in sorted(selection.files)}
        wanted = [_flag(each) for each in targets.values()]
    argv = ["cargo", "build", "--profile=test", "--keep-going", "--message-format=json", *cargo.flags, *wanted]
    build = site.run(argv, cargo.env)
    if build.code and not any(messages(build.stdout, "build-finished")):
        return Results({}, f"cargo could not build: {' '.join(build.stderr.split())[-300:]}", build.stderr)
    binaries = {
        Path(each["executable"]).name: root
        for each in messages(build.stdout, "compiler-artifact")
        if each["executable"] and each["profile"]["test"]
        if (root := site.relative(each["target"]["src_path"])) in targets
    }
    cases = _not_built(cargo, targets, set(binaries.values()), build.stdout, build.stderr) if build.code else {}
    library = next((root for root, each in targets.items() if each["doctest"]), None)
    runs = [[_flag(targets[root]) for root in sorted(binaries.values())], ["--doc"] * bool(library)]
    lines = [shlex.join(["cargo", "test", "--no-fail-fast", *cargo.flags, *flags]) for flags in runs if flags]
    # In one stream, since only cargo's headings say whose results follow.
    script = "exec 2>&1; status=0; " + "".join(f"{line} || status=$?; " for line in lines) + "exit $status"
    done = site.run_suite(["/bin/sh", "-c", script], cargo.env)
    parts = _HEADING.split(done.stdout)
    outputs = {name and Path(name).name: text for name, text in zip(parts[1::2], parts[2::2], strict=True)}
    for name, root in binaries.items():
        cases |= _of_binary(site, root, targets[root], outputs.get(name, done.stdout[-1000:]), ran=name in outputs)
    if library and None in outputs:
        cases |= _of_docs(cargo, library, outputs[None])
    elif library:
        cases[library + DOC] = cases.get(library) or Case("failed", library, 0, done.stdout[-1000:], "build")
    results = with_exit_status(cases, done)
    return replace(results, cut_short=any(case.message.startswith(libtest.ENDED_EARLY) for case in cases.values()))


def _stands_alone(target: Target | None) -> bool:
    return bool(target and target["kind"] == ["test"] and target["test"] and not target.get("required-features"))


def _flag(target: Target) -> str:
    kind = target["kind"][0]
    return f"--{kind}={target['name']}" if kind in (*TARGET_KINDS, "bench") else "--lib"


def _not_built(cargo: Cargo, targets: dict[str, Target], built: set[str], stdout: str, stderr: str) -> dict[str, Case]:
    """A target with no errors of its own fell with something that it needs."""
    errors = [each for each in messages(stdout, "compiler-message") if each["message"]["level"] == "error"]
    cases = {}
    for root, target in targets.items():
        own = [each for each in errors if each["target"]["src_path"] == target["src_path"]]
        if root not in built and (own or (target["test"] and not target.get("required-features"))):
            causes = [each["message"] for each in own or errors]
            text = "".join(dict.fromkeys(each["rendered"] for each in causes)) or stderr
            path, line = next(((at.path, at.line) for at in map(cargo.diagnostic, causes) if at), (root, 0))
            cases[root] = Case("failed", path, line, text, "missing name" if libtest.lacks_a_name(text) else "build")
    return cases


def _of_binary(site: Site, root: str, target: Target, output: str, *, ran: bool) -> dict[str, Case]:
    manifest, kind = manifest_of(site.module, site.tree), target["kind"][0]
    tables = [manifest.get("lib", {})] if _flag(target) == "--lib" else manifest.get(kind, ())
    custom = any(each.get("harness") is False and each.get("name") in (None, target["name"]) for each in tables)
    if custom and ran and not libtest.started(output):
        failed = "to rerun pass" in output
        return {f"{root}::{EXIT_STATUS}": Case("failed", root, 0, output) if failed else Case("passed", root)}
    functions = _functions(site, root)
    cases = {}
    for name, case in libtest.read(output).items():
        path, line = _place(root, name, functions)
        cases[f"{root}::{name}"] = replace(case, path=path, line=line)
    return cases | libtest.early_end(root, root, output)


def _functions(site: Site, root: str) -> dict[str, list[tuple[str, int]]]:
    folder = posixpath.dirname(root)
    # A file directly in `tests` is a target of its own, or a helper.
    single = posixpath.basename(folder) == "tests" and not re.search(r"\bmod \w+;", site.tree.text(root))
    paths = [root] if single else [path for path in site.tree.files if path.endswith(".rs") and inside(path, folder)]
    found: dict[str, list[tuple[str, int]]] = {}
    for path, source in site.tree.texts(paths).items():
        for number, line in enumerate(source.split("\n"), 1):
            for name in re.findall(r"\bfn (\w+)\(", line):
                found.setdefault(name, []).append((path, number))
    return found


def _place(root: str, name: str, functions: dict[str, list[tuple[str, int]]]) -> tuple[str, int]:
    """In the deepest file whose path begins the test's module path. Tests stand below the code of the same name."""
    *modules, function = name.split("::")

    def fit(place: tuple[str, int]) -> tuple[int, int]:
        parts = posixpath.relpath(place[0], posixpath.dirname(root) or ".")[:-3].removesuffix("/mod").split("/")
        return 0 if place[0] == root else len(parts) if modules[: len(parts)] == parts else -1, place[1]

    return max(functions.get(function, ()), key=fit, default=(root, 0))


def _of_docs(cargo: Cargo, library: str, output: str) -> dict[str, Case]:
    """rustdoc names a test by its line. Numbered within its item instead, it keeps its id when lines move."""
    named = ((_DOC_TEST.match(name), case) for name, case in libtest.read(output).items())
    tests = sorted(((m[1], int(m[3]), m[2], case) for m, case in named if m), key=lambda each: each[:3])
    seen, cases = Counter[str](), {}
    for file, line, item, case in tests:
        path = cargo.relative(file)
        seen[item or path] += 1
        cases[f"{library}{DOC}::{item or path} #{seen[item or path]}"] = replace(case, path=path, line=line)
    return cases | libtest.early_end(library + DOC, library, output)
