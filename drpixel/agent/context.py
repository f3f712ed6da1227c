"""What stays in the model's context.

Removing an image changes the prompt from that point on, and a server must compute the rest again. So images
leave in blocks: nothing goes until the cap is passed, and then enough goes to last for several turns.
"""

from dataclasses import dataclass, replace

from drpixel.agent.trajectory import Trajectory, View
from drpixel.config.agent import AgentSettings


@dataclass(frozen=True)
class Window:
    """The views and the steps that go into the model's next request."""

    views: tuple[View, ...] = ()  # the most valuable first: newer results, and within one the better ranks
    newest: int = 0  # how many of them the model has yet to see
    first_step: int = 0
    room: int | None = None  # the most views that the model has not refused, once it has refused some

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(view.id for view in self.views)


def unseen(episode: Trajectory) -> tuple[View, ...]:
    """The views that the model's last turn brought, each call's best first."""
    start = max((place for place, step in enumerate(episode.steps) if not step.same_turn), default=0)
    ranked = [pair for step in episode.steps[start:] if step.result for pair in enumerate(step.result.views)]
    return tuple(view for _, view in sorted(ranked, key=lambda pair: pair[0])) if episode.steps else episode.given


def admit(window: Window, views: tuple[View, ...], episode: Trajectory, settings: AgentSettings) -> Window:
    """Adds a new result's views to the window, and drops older ones if there are then too many."""
    window = replace(window, views=views + window.views, newest=len(views))
    cap = max(1, settings.max_images - (episode.image is not None))
    images = [view for view in window.views if view.text is None]
    if len(images) > cap:
        gone = images[_views_to_keep(cap, window, settings) :]
        window = replace(window, views=tuple(view for view in window.views if view not in gone))
    return _within_room(window, settings)


def shrink(window: Window, episode: Trajectory, settings: AgentSettings) -> Window | None:
    """A smaller window after the model refused this one as too large; None if there is none."""
    if len(window.views) > 1:
        return _within_room(replace(window, room=len(window.views) - 1), settings)
    # Text has filled the context. The older half of the turns goes, which makes room for images again.
    starts = [place for place, step in enumerate(episode.steps) if place >= window.first_step and not step.same_turn]
    if len(starts) <= 1:
        return None
    first_step = starts[len(starts) // 2]
    gone = [view for step in episode.steps[:first_step] if step.result for view in step.result.views]
    return Window(tuple(view for view in window.views if view not in gone), window.newest, first_step)


def _within_room(window: Window, settings: AgentSettings) -> Window:
    if window.room is None or len(window.views) <= window.room:
        return window
    return replace(window, views=window.views[: _views_to_keep(window.room, window, settings)])


def _views_to_keep(cap: int, window: Window, settings: AgentSettings) -> int:
    return min(cap, max(1, window.newest, int(cap * settings.keep_share)))
