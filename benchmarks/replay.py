"""The throughput of MailFilter and its peers on one core, that of `replay` on two cores, and the startup time."""

import filecmp
import mailbox
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.command import run_streamnb
from benchmarks.corpora import Stream, create_event, generate_mails, read_mails, write_log
from benchmarks.peers import Bogofilter, River, VowpalWabbit
from benchmarks.tables import Row, print_table
from streamnb import Engine, MailFilter

Rates = dict[str, float]  # messages per second, by program

_ROUND_COUNT = 5
_MESSAGE_COUNT = 30_000
_PEER_MESSAGE_COUNT = 2000
_STARTUP_MESSAGE_COUNT = 20
_ONE_CORE, _TWO_CORES, _VOWPAL_WABBIT = "`replay`, one core", "`replay`, two cores", "Vowpal Wabbit"


def _measure_median_seconds(*timers: Callable[[], float]) -> list[float]:
    """Each timer's median. Rounds are interleaved, so that machine load affects all timers."""
    return list(np.median([[timer() for timer in timers] for _ in range(_ROUND_COUNT)], axis=0))


def _time_command(*arguments: object, core_count: int = 1) -> float:
    return run_streamnb(*arguments, core_count=core_count).seconds


def _time_vowpal_wabbit(mails: Stream) -> float:
    spam_filter, start_time = VowpalWabbit(), time.perf_counter()
    for raw, label in mails:
        spam_filter.learn_mail(raw, label)
    return time.perf_counter() - start_time


def _time_river(mails: Stream) -> float:
    spam_filter, start_time = River(), time.perf_counter()
    for raw, label in mails:
        spam_filter.score_mail(raw)
        spam_filter.learn_mail(raw, label)
    return time.perf_counter() - start_time


def _time_bogofilter(mails: Stream) -> float:
    """Uses its fastest mode: it learns one mbox for each class, and then classifies both."""
    mbox_bytes_by_flag = {}
    for flag, mbox_label in ("-s", "spam"), ("-n", "ham"):
        with tempfile.NamedTemporaryFile() as file:
            mbox = mailbox.mbox(file.name)
            for raw in (raw for raw, label in mails if label == mbox_label):
                mbox.add(raw)
            mbox.close()
            mbox_bytes_by_flag[flag] = file.read()
    spam_filter, start_time = Bogofilter(), time.perf_counter()
    for flag, mbox_bytes in mbox_bytes_by_flag.items():
        spam_filter.run_command(mbox_bytes, "-M", flag)
    spam_filter.run_command(b"".join(mbox_bytes_by_flag.values()), "-M", "-T")
    return time.perf_counter() - start_time


def _time_mail_filter(mails: Stream) -> float:
    model, examples = MailFilter(), [(create_event(raw), label) for raw, label in mails]
    start_time = time.perf_counter()
    for event, label in examples:
        model.predict_proba_one(event)
        model.learn_one(event, label)
    return time.perf_counter() - start_time


def _time_engine(mails: Stream) -> float:
    engine, events = Engine(MailFilter()), [create_event(raw) | {"label": label} for raw, label in mails]
    start_time = time.perf_counter()
    for event in events:
        engine.process(event)
    return time.perf_counter() - start_time


_PEER_TIMERS = {_VOWPAL_WABBIT: _time_vowpal_wabbit, "bogofilter": _time_bogofilter, "river": _time_river}
_API_TIMERS = {"`MailFilter`": _time_mail_filter, "`Engine.process`": _time_engine}


def _measure_replay_rates(corpus: Stream, directory: Path) -> Rates:
    rng = random.Random(0)
    mails = [mail for _ in range(0, _MESSAGE_COUNT, len(corpus)) for mail in rng.sample(corpus, len(corpus))]
    log_path, startup_log_path = directory / "log", directory / "startup-log"
    write_log(log_path, mails[:_MESSAGE_COUNT])
    write_log(startup_log_path, mails[:_STARTUP_MESSAGE_COUNT])
    one_core_output, two_core_output = directory / "one-core", directory / "two-cores"
    startup_seconds, one_core_seconds, two_core_seconds, *peer_seconds = _measure_median_seconds(
        partial(_time_command, "replay", startup_log_path),
        partial(_time_command, "replay", log_path, "--output", one_core_output),
        partial(_time_command, "replay", log_path, "--output", two_core_output, core_count=2),
        *(partial(timer, mails[:_PEER_MESSAGE_COUNT]) for timer in _PEER_TIMERS.values()),
    )
    if not filecmp.cmp(one_core_output, two_core_output, shallow=False):
        raise AssertionError("the predictions with core_count=2 differ from those with core_count=1")
    return {
        _ONE_CORE: _MESSAGE_COUNT / (one_core_seconds - startup_seconds),
        _TWO_CORES: _MESSAGE_COUNT / (two_core_seconds - startup_seconds),
        **{name: _PEER_MESSAGE_COUNT / seconds for name, seconds in zip(_PEER_TIMERS, peer_seconds, strict=True)},
    }


def _format_speedups(rates: Rates) -> list[str]:
    fastest_peer_rate = max(rates[name] for name in _PEER_TIMERS)
    return [f"{rates[_ONE_CORE] / fastest_peer_rate:.1f}x", f"{rates[_TWO_CORES] / rates[_ONE_CORE]:.1f}x"]


def _measure_api_rates(mails: Stream) -> Rates:
    timers = {_VOWPAL_WABBIT: _time_vowpal_wabbit, **_API_TIMERS}
    durations = _measure_median_seconds(*(partial(timer, mails) for timer in timers.values()))
    return {name: len(mails) / seconds for name, seconds in zip(timers, durations, strict=True)}


def _measure_startup(mails: Stream, directory: Path) -> Iterator[Row]:
    write_log(directory / "log", mails)
    (directory / "new.eml").write_bytes(mails[0][0])
    run_streamnb("replay", directory / "log", "--state", directory / "state")
    classify_arguments = "replay", directory / "new.eml", "--state", directory / "state", "--no-learn"
    help_seconds, classify_seconds = _measure_median_seconds(
        partial(_time_command, "--help"), partial(_time_command, *classify_arguments)
    )
    yield ["`--help`", f"{help_seconds:.2f}"]
    yield [f"classify one mail with a state of {len(mails):,}", f"{classify_seconds:.2f}"]
    cold_usage = run_streamnb(*classify_arguments, NUMBA_CACHE_DIR=str(directory / "empty-cache"))
    yield ["the same, with kernel compilation", f"{cold_usage.seconds:.2f}"]


def main(data_directory: Path) -> None:
    corpora = {name: read_mails(data_directory, name) for name in ("spamassassin", "enron5", "sms")}
    corpora["generated"] = list(generate_mails(_MESSAGE_COUNT))
    with tempfile.TemporaryDirectory() as directory:
        replay_rates = {name: _measure_replay_rates(corpus, Path(directory)) for name, corpus in corpora.items()}
        print_table(
            ["corpus"],
            ["speedup over the fastest peer", "speedup of two cores over one"],
            ([name, *_format_speedups(rates)] for name, rates in replay_rates.items()),
        )
        api_rates = _measure_api_rates(corpora["spamassassin"])
        print_table(
            ["Python API"],
            ["speedup over Vowpal Wabbit"],
            ([name, f"{api_rates[name] / api_rates[_VOWPAL_WABBIT]:.1f}x"] for name in _API_TIMERS),
        )
        print_table(["command"], ["seconds"], _measure_startup(corpora["spamassassin"], Path(directory)))
    print_table(
        ["messages per second"],
        [_ONE_CORE, _TWO_CORES, *_PEER_TIMERS],
        ([name, *(f"{rate:,.0f}" for rate in rates.values())] for name, rates in replay_rates.items()),
    )
    print_table(
        ["messages per second"], list(api_rates), [["spamassassin", *(f"{rate:,.0f}" for rate in api_rates.values())]]
    )
