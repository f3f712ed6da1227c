"""Shows an episode on stderr as it unfolds."""

from rich.live import Live
from rich.text import Text

from drpixel.agent import Delta, Step
from drpixel.agent.streaming import rest_of
from drpixel.agent.summary import headline
from drpixel.cli.printing import err, plain


class EpisodeDisplay:
    """On a terminal, the answer's draft is erased when its turn ends, as the answer itself goes to stdout."""

    def __init__(self) -> None:
        self._reasoning = self._answer = ""
        self._draft = Live(console=err, transient=True, auto_refresh=False, redirect_stdout=False)

    def delta(self, delta: Delta) -> None:
        if delta.kind == "reasoning":
            self._reasoning += delta.text
            err.print(plain(delta.text), style="dim italic", end="")
        elif delta.kind == "answer":
            if self._reasoning and not self._answer:
                err.print()
            self._answer += delta.text
            if err.is_terminal:
                self._draft.start()
                self._draft.update(Text(plain(self._answer)), refresh=True)
            else:
                err.print(plain(delta.text), end="")
        else:
            self.end_line()
            if delta.text:
                err.print(plain(delta.text), style="yellow")

    def step(self, step: Step) -> None:
        if not self._answer:
            self.delta(Delta("reasoning", rest_of(step.thought, self._reasoning)))
        self.end_line()
        if step.result or step.sent_back:
            err.print(plain(headline(step)), style="cyan")
        for view in step.result.views if step.result else ():
            err.print(plain(f"  {view.id}  {view.doc}, page {view.page}"))
        for remark in filter(None, (step.result and step.result.note, step.notice)):
            err.print(plain(f"  {remark}"), style="dim")

    def end_line(self) -> None:
        if self._draft.is_started:
            self._draft.stop()
        elif self._reasoning or self._answer:
            err.print()
        self._reasoning = self._answer = ""
