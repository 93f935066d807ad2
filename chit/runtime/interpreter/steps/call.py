"""A call step: retries when the agent fails, and re-asks when its reply does not fit the schema."""

import random
import time
from dataclasses import replace
from pathlib import Path

from chit.analysis.facts.bounds import ASKS_FOR_A_REPLY
from chit.base.wording import cut, listing
from chit.ir.agents import Profile
from chit.ir.program import Call
from chit.runtime.adapters.failures import LONGEST_WAIT_SECONDS
from chit.runtime.adapters.json_answers import BadReply, read_json
from chit.runtime.adapters.request import CallFailed, Reply, Request
from chit.runtime.adapters.sessions import Sessions
from chit.runtime.interpreter.change_policy import policy_for_writer
from chit.runtime.interpreter.failover import next_profile, out_until
from chit.runtime.interpreter.frame import Frame
from chit.runtime.interpreter.outcome import Outcome, failure, pause
from chit.runtime.interpreter.review import read_review
from chit.runtime.interpreter.templates import as_json_text, diff_folder, file_paths, fill
from chit.runtime.record.events import (
    Activity,
    Address,
    Calling,
    CallTried,
    FailedOver,
    Pause,
    Retracted,
    StepStarted,
)
from chit.runtime.record.naming import step_name
from chit.runtime.workspace.repository.identity import first_path
from chit.system.files import write_private

BACKOFF_SECONDS = (1, 4, 15)
_OUT = ("quota", "transient")
"""The failures for which a call goes to the next profile. A failed login is the user's to mend."""
_UNDONE = "\n\nAn earlier attempt at this was cut off, and its edits were undone."
_SESSION_FATES = {
    "session-lost": "could not be resumed",
    "session-rejected": "may be why the model rejected a request",
}


class Conversation:
    """One execution of a call step. Replies that the journal already has are not paid for again."""

    def __init__(self, frame: Frame, step: Call, address: Address, tree: str | None) -> None:
        self._frame = frame
        self._step = step
        self._address = address
        self._recorder = frame.context.recorder
        self._declared = self._agent = frame.program.agents[step.agent]
        before = self._recorder.receipt.steps.get(address)
        begun = before.started if before and before.replies else None
        if begun and not self._agent.writes:
            tree = begun.tree  # Whatever is here now, its replies are about that one.
        self.tree = tree
        self._session_failed = False
        """If so, the next attempt starts a new session, which replaces the old once it works."""
        self._prompt = fill(step.prompt, frame, step.id, tree)
        if self._agent.writes:
            self._prompt += policy_for_writer(frame, tree)
        reuse = frame.context.reuse
        key = begun.key if begun else reuse.key(frame, step, self._prompt, tree)
        self._known = None if begun else reuse.find(frame, step, address, key)
        answered_by = begun or self._known
        if not answered_by:  # Before it is said to have started.
            frame.raise_if_spent()
            self._choose_profile()
        self._recorder.record(
            StepStarted(
                address=address,
                step_kind="call",
                tree=begun.tree if begun else tree,
                prompt=self._recorder.store(self._agent.address(self._prompt)),
                writes=self._agent.writes,
                agent=(answered_by.agent if answered_by else self._described())
                | {"participant": step.agent},
                key=key,
                reused=self._known.run if self._known else None,
            )
        )

    def result(self) -> Outcome:
        if self._known:
            if left := self._known.outcome.left:
                self._frame.lane.adopt(left)
            return self._known.outcome
        recorded = list(self._recorder.receipt.steps[self._address].replies)
        prompt = self._prompt
        for number in range(ASKS_FOR_A_REPLY):
            paid_for = number < len(recorded)
            reply = self._recorder.run.text(recorded[number]) if paid_for else self._ask(prompt)
            try:
                return self._read(reply)
            except BadReply as bad:
                problems = "\n".join(f"- {problem}" for problem in bad.problems)
                prompt = self._re_ask(reply, problems)
                self._say(f"reply cannot be used: {bad.problems[0]}")
        if self._step.schema is None:  # The loop rule finds no verdict in it, and stops the run.
            return self._text(reply.strip())
        # Violations quote the reply, and analysis takes a typed output to hold only what fits.
        feedback = "The reply did not fit its schema." if self._frame.untrusted else problems
        return self._unusable(f"gave no reply that fits its schema:\n{problems}", feedback)

    def _read(self, reply: str) -> Outcome:
        if self._step.schema is not None:
            return Outcome(as_json_text(read_json(reply, self._step.schema)), is_json=True)
        if self._frame.program.gives_verdict(self._step) and (doubt := read_review(reply).doubt):
            raise BadReply([doubt])
        return self._text(reply.strip())

    def _text(self, reply: str) -> Outcome:
        if not reply and not self._step.may_be_empty:
            return self._unusable("gave an empty reply")
        if not reply:
            self._recorder.note(f"Step {step_name(self._address)} gave an empty reply.")
        return Outcome(reply)

    def _unusable(self, why: str, feedback: str | None = None) -> Outcome:
        """In a loop the next iteration can read the feedback; anywhere else the run fails."""
        if feedback and self._frame.program.loop:
            return Outcome(feedback, ok=False, error=why)
        self._recorder.record(Retracted(addresses=(self._address,)))
        raise failure(f"step {step_name(self._address)} {why}")

    def _re_ask(self, reply: str, problems: str) -> str:
        if self._step.schema is None:
            wanted = "Answer again in full, and end with one fenced `json` block of your verdict."
        else:
            wanted = "Answer again, with one JSON value that fits the schema and nothing else."
        if self._agent.writes:
            wanted += " Your edits are in place: do not make them again."
        return (
            f"{self._prompt}\n\n---\n\nYou answered this once already:\n\n{reply[-20_000:]}\n\n"
            f"That answer could not be used:\n{problems}\n\n{wanted}"
        )

    def _ask(self, prompt: str) -> str:
        """One reply, after as many attempts as passing failures call for."""
        delays = iter(BACKOFF_SECONDS)
        while True:
            self._frame.raise_if_stopped()
            self._frame.raise_if_spent()
            if self._agent.fallbacks:  # It went on from replies that it had.
                self._choose_profile()
            try:
                return self._attempt(prompt)
            except CallFailed as failed:
                self._frame.raise_if_stopped()
                delay = None if failed.kind in ("fatal", "quota") else next(delays, None)
                if self._declared.fallbacks and delay is None and failed.kind in _OUT:
                    self._fail_over(failed)
                    delays = iter(BACKOFF_SECONDS)
                    continue
                if failed.kind == "quota":
                    until = int(failed.retry_at * 1000) if failed.retry_at else None
                    raise pause(
                        Pause("usage-limit", failed.message, self._address, until)
                    ) from None
                if delay is None:
                    message = f"step {step_name(self._address)}: {failed.message}"
                    raise failure(message, failed.help) from None
                if failed.kind == "transient":
                    asked = min((failed.retry_at or 0) - time.time(), LONGEST_WAIT_SECONDS)
                    seconds = max(asked, delay * random.uniform(0.75, 1.25))
                    self._say(f"trying again in {seconds:.0f}s")
                    self._frame.stop.sleep(seconds)

    def _choose_profile(self, after: Profile | None = None) -> None:
        profile = next_profile(self._frame, self._declared, self._address, after)
        self._agent = self._declared.on(profile)

    def _fail_over(self, failed: CallFailed) -> None:
        """Go to the next profile, in a new session. If there is none, the run pauses."""
        name, why = self._agent.profile.name, cut(" ".join(failed.message.split()), 200)
        out = FailedOver(address=self._address, profile=name, until=out_until(failed), error=why)
        self._recorder.record(out)
        self._choose_profile(after=self._agent.profile)
        self._session_failed = True
        self._recorder.record(replace(out, agent=self._described()))
        self._say(f"{name} is out, so {self._agent.profile.name} takes over")
        self._recorder.note(f"`{self._agent.profile.name}` took over from `{name}`: {why}")

    def _described(self) -> dict[str, str]:
        profile = self._agent.profile
        who = {"participant": self._step.agent, "agent": profile.name, "adapter": profile.adapter}
        return who | {k: v for k, v in (("model", profile.model), ("effort", profile.effort)) if v}

    def _attempt(self, prompt: str) -> str:
        context, lane, agent = self._frame.context, self._frame.lane, self._agent
        scope = self._recorder.receipt.ready.scope
        if scope and self._frame.branches:
            scope += f" {context.run.owner(self._frame.branches[-1].address)}"
        sessions = (
            Sessions(first_path(context.run.root), scope) if agent.session and scope else None
        )
        values = context.env_values.get(agent.profile.name, {})
        env = {name: values[name] for name in agent.profile.env if name in values}
        session = sessions.get(agent, env) if sessions and not self._session_failed else None
        request = Request(
            agent=agent,
            prompt=prompt + (_UNDONE if session and self._edits_were_undone() else ""),
            cwd=self._frame.cwd,
            root=lane.place.path,
            env=lane.place.env,
            profile_env=env,
            schema=self._step.schema,
            session=session,
            readable=self._readable(),
            allow_unenforced=self._recorder.receipt.ready.allow_unenforced,
            in_sandbox=self._recorder.receipt.ready.place == "sandbox",
            checkout=context.run.root,
            change=self._change(),
        )
        submodules = b""
        if agent.writes:
            submodules = lane.place.submodule_edits()
            lane.before_writing()
        self._recorder.record(Calling(address=self._address))
        try:
            reply = context.answer(self._frame, self._address, request)
        except CallFailed as failed:
            self._recorder.record(
                CallTried(address=self._address, usage=failed.usage, error=failed.message)
            )
            if agent.writes:
                lane.set_aside(self._address)
            if fate := _SESSION_FATES.get(failed.kind):
                self._session_failed = True
                self._recorder.note(
                    f"The earlier session of `{self._step.agent}` {fate}, "
                    f"so it started a new one ({cut(failed.message, 200)})."
                )
            raise
        self._record(reply, submodules)
        refused = lane.keep(self._address).refused if agent.writes else ()
        if sessions and reply.session:
            sessions.put(agent, env, reply.session)
            self._session_failed = False
        if refused:  # Only now, while the reply is new, so that resuming goes on from it.
            step, cli = step_name(self._address), agent.profile.adapter
            raise failure(
                f"step {step} is incomplete: {cli} refused to write {listing(refused, 20)}",
                f"a rule in your own {cli} settings may be the cause. Any other edits are kept: "
                "resume to go on without these, or run again with another agent as the writer",
            )
        return self._recorder.mask(reply.text)  # As a resume would find it.

    def _record(self, reply: Reply, submodules_before: bytes) -> None:
        """Journal a reply, with any reason not to use it in the same event, in case of a crash."""
        lane, stored = self._frame.lane, self._recorder.store(reply.text)
        attempt = CallTried(
            address=self._address, usage=reply.usage, reply=stored, refused=reply.refused
        )
        error: str | None = "its submodules could not be read"
        run = self._recorder.run
        saved = run.shown(run.submodule_edits)
        try:
            edits = lane.place.submodule_edits() if self._agent.writes else b""
            if edits in (submodules_before, b""):
                error = None
            else:  # Checks would see them and the patch lack them, which is a false success.
                error = "edited a submodule, which a patch cannot carry"
                write_private(run.submodule_edits, edits)
        finally:
            self._recorder.record(replace(attempt, error=error))
        if error:
            lane.set_aside(self._address)
            raise failure(
                f"step {step_name(self._address)} {error}",
                f"those edits are in {saved}; to change a submodule, run chit inside it",
            )

    def _change(self) -> tuple[str, str] | None:
        """The trees before and after the change, whose instruction files must not reach the agent.

        A reader may be shown any caller's diff, so for it the change is that of the whole run.
        """
        *_, outermost = self._frame.holders()
        old = self._frame.diff_from if self._agent.writes else outermost.diff_from
        new = self._frame.lane.tree
        return (old, new) if old and new else None

    def _edits_were_undone(self) -> bool:
        """If so, the agent's session may remember files as they no longer are."""
        receipt = self._recorder.receipt
        failures = receipt.spend[self._address].calls - len(receipt.steps[self._address].replies)
        return failures > 0 and self._agent.writes and self._frame.lane.place.restores

    def _readable(self) -> tuple[Path, ...]:
        """What the prompt may name outside the tree."""
        frame = self._frame
        holders = frame.holders() if frame.branches else [frame]  # An item may be a caller's file.
        given = (value for holder in holders for value in holder.inputs.values())
        lists = (value for value in given if isinstance(value, list))
        paths = [Path(path) for files in lists for path in file_paths(frame, files)]
        outside = [path for path in paths if not path.is_relative_to(frame.lane.place.path)]
        return (*outside, *filter(Path.exists, [diff_folder(frame)]))

    def _say(self, line: str) -> None:
        self._recorder.record(Activity(address=self._address, line=line))


def run_call(frame: Frame, step: Call, address: Address) -> Outcome:
    """A writer's outcome is about the tree that it left, and a reader's about the one it saw."""
    lane = frame.lane
    if frame.program.agents[step.agent].writes:
        conversation = Conversation(frame, step, address, lane.ready_for_writer(frame.stop))
        return replace(conversation.result(), tree=lane.tree)
    with lane.readers.reading(address, frame.stop) as tree:
        frame.raise_if_halted()
        conversation = Conversation(frame, step, address, tree)
        outcome = conversation.result()
        lane.readers.verify(address)
    return replace(outcome, tree=conversation.tree)
