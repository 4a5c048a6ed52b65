"""Counts the cases of a test run, and lists those that were skipped."""

from __future__ import annotations

import argparse
import json
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def count_cases(target: str, report: Path) -> Counter[str]:
    """Counts the outcomes in a JUnit report, and prints the skipped cases."""
    outcomes: Counter[str] = Counter()
    for case in ElementTree.parse(report).iter("testcase"):
        skip = case.find("skipped")
        if case.find("failure") is not None or case.find("error") is not None:
            outcomes["failed"] += 1
        elif skip is not None or case.get("status") == "notrun":
            outcomes["skipped"] += 1
            # GoogleTest puts the file and line before the reason.
            message = "" if skip is None else skip.get("message", "")
            reason = message.strip().rpartition("\n")[2] or "disabled"
            print(f"SKIPPED {target} {case.get('classname')}.{case.get('name')}: {reason}")
        else:
            outcomes["passed"] += 1
    return outcomes


def main(event_file: Path, reports: list[Path], left_out: list[str]) -> None:
    targets: dict[str, Counter[str]] = {}
    passed_targets = set()
    skipped = dict.fromkeys(left_out, "slow; --all runs it")
    for line in event_file.read_text(encoding="utf-8").splitlines():
        event = json.loads(line)
        if "testSize" in event.get("configured", {}):
            targets.setdefault(event["id"]["targetConfigured"]["label"], Counter())
        for output in event.get("testResult", {}).get("testActionOutput", []):
            if output["name"] == "test.xml":
                target = event["id"]["testResult"]["label"]
                report = Path(unquote(urlparse(output["uri"]).path))
                targets.setdefault(target, Counter()).update(count_cases(target, report))
        if event.get("testSummary", {}).get("overallStatus") == "PASSED":
            passed_targets.add(event["id"]["testSummary"]["label"])
        if event.get("aborted", {}).get("reason") == "SKIPPED" and "targetCompleted" in event["id"]:
            skipped[event["id"]["targetCompleted"]["label"]] = "not in this configuration"

    total = Counter(skipped=len(skipped))
    for target, reason in skipped.items():
        targets.pop(target, None)
        print(f"SKIPPED {target}: {reason}")
    for target, outcomes in targets.items():
        # It did not build, or died with no case to blame.
        if target not in passed_targets and not outcomes["failed"]:
            outcomes["failed"] = 1
        total += outcomes
    for report in reports:
        total += count_cases(report.stem, report) if report.exists() else Counter(failed=1)
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("event_file", type=Path, help="Bazel's build events")
    parser.add_argument("reports", type=Path, nargs="*", help="the other suites' JUnit reports")
    parser.add_argument("--left-out", nargs="*", default=[], help="suites that were not run")
    main(**vars(parser.parse_args()))
