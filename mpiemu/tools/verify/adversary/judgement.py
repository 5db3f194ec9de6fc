"""How much the adversary has covered, and whether that earns a pass."""

from collections.abc import Iterator
from dataclasses import asdict

from mpiemu.model.protocol import overrides, phases_of
from mpiemu.network.schedule import Effect
from mpiemu.report.result import counted
from mpiemu.report.verdict import Doubt
from mpiemu.tools.verify.adversary.campaign import Campaign
from mpiemu.tools.verify.result import Coverage

_NOUNS = {
    Effect.CRASH: "a crash during the run",
    Effect.RESTART: "a restart",
    Effect.LOSS: "a lost message",
    Effect.DELAY: "a late message",
    Effect.ORDER: "arrivals out of order",
}


def coverage_of(campaign: Campaign) -> Coverage:
    tally, unfinished = campaign.tally, [hunt for hunt in campaign.hunts if hunt.frontier != []]
    levels = [hunt.level for hunt in unfinished] or [max((hunt.level for hunt in campaign.hunts), default=0)]
    is_sampled = any(hunt.samples for hunt in campaign.hunts)
    has_gaps = is_sampled or tally.skipped or tally.is_cut or _outlasts_the_adversary(campaign)
    return Coverage(
        **asdict(campaign.powers),
        schedules=tally.schedules,
        skipped=tally.skipped,
        promised=tally.promised if overrides(campaign.search.plan.program.protocol, "check") else None,
        all_up_to=max(0, min(levels)),
        sampled=is_sampled,
        exhaustive=bool(campaign.hunts) and not (has_gaps or (unfinished and not campaign.winner)),
    )


def doubt_about(campaign: Campaign) -> Doubt | None:
    """A pass needs a case with each kind of disturbance that was asked for, and that could occur."""
    tally, name = campaign.tally, campaign.search.plan.program.name
    if not campaign.hunts:
        return Doubt(
            f"{name} was still busy at the round limit, so no schedule was tried.",
            "Say when it is to be judged, such as with --round-limit 100.",
        )
    if campaign.options.exhaustive and any(hunt.frontier is None for hunt in campaign.hunts):
        level = counted(coverage_of(campaign).all_up_to + 1, "disturbance")
        return Doubt(
            f"The schedules with {level} are too many to try them all.",
            "Leave out --exhaustive, or use a smaller network, lower bounds, or --from and --to.",
        )
    is_about_messages = campaign.powers.losses or campaign.powers.delay or campaign.powers.reorder
    if is_about_messages and tally.runs and not tally.has_messages:
        return Doubt(
            f"{name} sent no message in its own phase, so there was none to disturb.",
            "Use a case in which it does. What it sends in a set-up is never disturbed.",
        )
    lacking = [each for each in campaign.powers.effects() if each not in tally.tried]
    if not tally.has_crowds:  # then the usual order is the only one
        lacking = [each for each in lacking if each is not Effect.ORDER]
    if not lacking:
        return None
    what = f"No case with {' or '.join(_NOUNS[each] for each in lacking)} was tried"
    if tally.refusal:
        return Doubt(f"{what}. {name} refused one with: {tally.refusal}", "Ask for what it accepts.")
    if tally.skipped:
        others = (
            " --promise delivery tries every schedule." if campaign.search.plan.workload.has_sources else ""
        )
        return Doubt(
            f"{what}: {name}'s assumes returned False for {counted(tally.skipped, 'schedule')}.",
            "Ask for what it allows, or widen assumes, in which has_plain_faults and has_at_most rule out"
            f" crashes, loss and delay.{others}",
        )
    if _outlasts_the_adversary(campaign) and not campaign.options.samples:
        return Doubt(f"{what}, as the runs end too soon.", "Give a larger --round-limit.")
    return Doubt(f"{what}, as the schedules that were drawn had none.", "Use more --samples.")


def limits_of(campaign: Campaign) -> Iterator[str]:
    """What a reader might take a pass to cover, though it does not."""
    if not campaign.hunts:
        return
    tally, program, first = campaign.tally, campaign.search.plan.program, campaign.hunts[0]
    if campaign.powers.reorder and tally.has_messages and not tally.has_crowds:
        yield "No processor ever got two messages in one round, so there was no order to change."
    yield from _on_company(campaign)
    if stages := [name for name in phases_of(program.protocol) if name]:
        yield f"The adversary leaves the {' and the '.join(stages)} alone."
    if _outlasts_the_adversary(campaign):
        yield (
            f"Runs are judged by round {first.bench.round_limit:,}, which --round-limit changes. So that"
            f" they can settle, nothing was disturbed after round {first.adversary.horizon:,}."
        )
    if campaign.powers.crashes and program.shape.fallible.start:
        yield "Only switches crashed, and no endpoint. --faults-on all adds those."
    if tally.is_cut:
        yield "Some runs were so long that only their first rounds were disturbed."


def _on_company(campaign: Campaign) -> Iterator[str]:
    alone, *in_company = campaign.hunts
    if not in_company and campaign.search.plan.workload.options_for_every_case:
        yield "Each packet was disturbed by itself, with no other traffic."
    elif in_company and alone.frontier == [] and in_company[0].frontier != []:
        yield "For each packet by itself, the search was complete. It was not for all pairs in company."


def _outlasts_the_adversary(campaign: Campaign) -> bool:
    """Whether a run had rounds that were too near the limit to be disturbed."""
    tally, horizons = campaign.tally, [hunt.adversary.horizon for hunt in campaign.hunts]
    return tally.totals.was_cut_short or any(tally.last_round >= horizon for horizon in horizons)
