"""Making a model the current release atomically and in date order, even when several runs push at once."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal

from nighttrain.evaluation.verdict import Verdict
from nighttrain.releases.clients import write_clients
from nighttrain.releases.event_log import RELEASES, Event
from nighttrain.releases.history import History
from nighttrain.releases.model_card import model_card
from nighttrain.releases.release import LABELS, MANIFEST, MODEL_CARD, Entry, Manifest, Release
from nighttrain.store import Draft, Store
from nighttrain.store.artifacts import drafting
from nighttrain.store.checksums import File
from nighttrain.tasks.model_files import WEIGHTS


@dataclass(frozen=True)
class Proposal:
    manifest: Manifest
    """The manifest's version, anchor and files are filled in when the release is committed."""
    write_files: Callable[[Draft], None]
    baseline: Release | None
    """This is the release that the candidate was compared with."""
    beats_anchor: bool
    compare: Callable[[Release], Verdict]
    """This compares the candidate with a release that became current during the run."""
    held: bool = False
    """If true, the approval is still missing or the run is an experiment, so promotion stops just before the commit."""
    set_aside: Collection[int] = ()
    """These are the versions of the damaged releases that a forced run ignores."""
    weights: File | None = None
    """This is the checksum of the model's weights, or None for an adopted model."""


@dataclass(frozen=True)
class Promotion:
    outcome: Literal["pushed", "unchanged", "rejected", "superseded", "pending"]
    reasons: list[str]
    release: Release | None = None


def promote(store: Store, proposal: Proposal) -> Promotion:
    compared, reasons = proposal.baseline, []
    while True:
        history = History.read(store, proposal.set_aside)
        if outcome := _outcome_without_commit(history, proposal):
            return outcome
        current = history.current
        if current and (compared is None or current.version != compared.version):
            if reason := _other_contract(proposal, current):
                return Promotion("rejected", [reason])
            verdict = proposal.compare(current)
            reasons = [f"Release {current.version} became current during this run, so the two files were compared."]
            reasons += verdict.reasons[:1] if verdict.passed else verdict.reasons
            if not verdict.passed:
                return Promotion("rejected", reasons)
            compared = current
        if proposal.held:
            return Promotion("pending", reasons)
        if release := _commit(history, proposal):
            return Promotion("pushed", reasons, release)


def _outcome_without_commit(history: History, proposal: Proposal) -> Promotion | None:
    """Return the outcome if the history rules out a new release, or None if promotion can go ahead."""
    current, ours = history.current, proposal.manifest
    for release in history.releases:
        if (
            release.is_of(ours.model, ours.export.settings)
            and release.entry.run_id == ours.run_id
            and not release.withdrawn
        ):
            return Promotion("pushed", [], release)
    if current and not current.set_aside and current.is_of(ours.model, ours.export.settings):
        return Promotion("unchanged", [f"The same model is already the current release, {current.version}."], current)
    withdrawn = [r for r in history.releases if r.withdrawn and _is_the_same_model(r, proposal, current)]
    # A forced run may release a withdrawn model again, but its retry must not undo a later rollback.
    if withdrawn and (not ours.forced_by or withdrawn[-1].entry.run_id == ours.run_id):
        reason = (
            f"The same model was release {withdrawn[-1].version}, which was rolled back. It is rejected until the data "
            "or the settings change. To release it again, start a new run with --force."
        )
        return Promotion("rejected", [reason])
    if current and current.entry.data_date > ours.data_date:
        reason = (
            f"The candidate passed, but the current release, {current.version}, has the data date "
            f"{current.entry.data_date}, later than this run's {ours.data_date}. Nothing was changed."
        )
        return Promotion("superseded", [reason])
    return None


def _other_contract(proposal: Proposal, current: Release) -> str | None:
    """Return a reason to reject the proposal if another contract, which it does not keep, became current meanwhile."""
    if proposal.manifest.forced_by:
        return None
    ours, theirs = proposal.manifest.contract, current.manifest.contract
    is_the_baselines = proposal.baseline and not theirs.changes_from(proposal.baseline.manifest.contract)
    if is_the_baselines or not ours.changes_from(theirs):
        return None
    return (
        f"Release {current.version} became current during this run, and the candidate does not keep its contract. "
        "Start a new run, which does."
    )


def _is_the_same_model(release: Release, proposal: Proposal, current: Release | None) -> bool:
    """Return whether the release holds the proposed model.

    An upgrade of Nighttrain can give the same model another id, so releases that are newer than the current one are
    also compared by their weights.
    """
    ours = proposal.manifest.model
    if release.entry.model_id == ours.id:
        return True
    is_newest = current is not None and release.version > current.version
    if not (is_newest and proposal.weights and not release.pruned and release.has_intact_manifest):
        return False
    theirs = release.manifest
    return theirs.files.get(WEIGHTS) == proposal.weights and theirs.model.signature == ours.signature


def _commit(history: History, proposal: Proposal) -> Release | None:
    store, current, version = history.store, history.current, history.next_version
    anchor = current.manifest.anchor if current and not proposal.manifest.forced_by else version
    was_compared_with_anchor = proposal.baseline is not None and proposal.baseline.manifest.anchor == anchor
    if proposal.beats_anchor and was_compared_with_anchor:
        anchor = version
    contract = proposal.manifest.contract
    has_predecessor = current and current.has_intact_manifest
    manifest = proposal.manifest.model_copy(
        update={
            "version": version,
            "anchor": anchor,
            "replaced": current and current.version,
            "contract_number": history.contract_number(contract),
            "contract_changes": contract.changes_from(current.manifest.contract) if current and has_predecessor else [],
        }
    )
    with drafting(store, f"{RELEASES}/{version}-") as draft:
        proposal.write_files(draft)
        if labels := manifest.model.signature.task.labels_text:
            (draft.folder / LABELS).write_text(labels, "utf-8")
        (draft.folder / MODEL_CARD).write_text(model_card(manifest), "utf-8")
        write_clients(manifest, draft.folder)
        content = manifest.model_copy(update={"files": draft.files()}).to_bytes()
        (draft.folder / MANIFEST).write_bytes(content)
    entry = Entry.of(manifest, draft.key, File.of(content).sha256)
    if history.append(Event(by=manifest.forced_by, released=entry)):
        return Release(store, entry)
    store.delete(draft.key)
    return None
