"""How fast commands are classified, beside parsing alone, and how often wrongly."""

import time
from statistics import median, quantiles

import tree_sitter_bash
from tree_sitter import Language, Parser

from tests.support.commands import POLICY, errors, labelled

SETS = ("tuning", "held_out")


def measure(folder):
    sets = {name: labelled(name) for name in SETS}
    commands = [command for each in sets.values() for command in (*each["everyday"], *each["risky"])]
    parser = Parser(Language(tree_sitter_bash.language()))
    # Each command once, and before the errors are counted, so that no cache has seen it.
    classify_ms = [timed_ms(POLICY.judge_command, command) for command in commands]
    parse_ms = [timed_ms(parser.parse, command.encode()) for command in commands]
    figures = {
        "classify_median_ms": round(median(classify_ms), 3),
        "classify_p99_ms": round(quantiles(classify_ms, n=100)[-1], 3),
        "parse_median_ms": round(median(parse_ms), 3),
        "classify_to_parse": round(median(classify_ms) / median(parse_ms), 1),
    }
    for name, each in sets.items():
        asked, missed = errors(each)
        figures |= {f"{name}_everyday": len(each["everyday"]), f"{name}_everyday_asked": len(asked)}
        figures |= {f"{name}_risky": len(each["risky"]), f"{name}_risky_missed": len(missed)}
    return figures


def timed_ms(function, argument):
    started = time.perf_counter()
    function(argument)
    return (time.perf_counter() - started) * 1000
