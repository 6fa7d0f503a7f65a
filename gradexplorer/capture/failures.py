"""Records exceptions, and ties the one that leaves the block to the call that caused it."""

from __future__ import annotations

from traceback import walk_tb
from types import TracebackType

from gradexplorer.capture.gaps import message_of
from gradexplorer.capture.source.authors import author_of, author_of_code
from gradexplorer.capture.source.sites import Sites
from gradexplorer.capture.stats.meter import Meter
from gradexplorer.capture.steps import StepLog
from gradexplorer.capture.torch_api import frame_names
from gradexplorer.capture.torch_api.errors import failure_of
from gradexplorer.model.trace import Call, Failure, Site, Value

_OUR_FRAMES = 2  # the mode's and its relay's


class Failures:
    def __init__(self, log: StepLog, sites: Sites, meter: Meter) -> None:
        self.refused: Value | None = None  # the non-leaf that an optimizer was last given
        self._log, self._sites, self._meter = log, sites, meter
        self._latest: tuple[int, Failure] | None = None  # with the exception's id
        self._asserting: Call | None = None

    def raised(self, error: BaseException, site: Site | None, call: Call | None) -> Failure:
        """An exception is passing through the recorder."""
        failure = failure_of(error, self._log.time, site, call)
        inner = self._line_of(error.__traceback__)
        if inner and site and (inner.filename, inner.lineno) != (site.filename, site.lineno):
            failure.inner_site = inner
        beyond_ours = list(walk_tb(error.__traceback__))[_OUR_FRAMES:]
        failure.by_torch = not beyond_ours or _is_torchs(error)
        self._latest = id(error), failure
        return failure

    def may_assert(self, call: Call) -> None:
        """A device checks this call's inputs in its own time, so a later call gets the error."""
        if any(value.stats is not None and value.stats.non_finite for value in call.inputs):
            self._asserting = call

    def ended_by(self, error: BaseException) -> Failure:
        latest = self._latest
        if latest is not None and latest[0] == id(error) and latest[1].message == message_of(error):
            failure = latest[1]
        else:
            failure = failure_of(error, self._log.time + 1, self._line_of(error.__traceback__))
            failure.value, failure.by_torch = self.refused, _is_torchs(error)
        if self._asserting is not None and self._meter.device_failed:
            failure.call, failure.site = self._asserting, self._asserting.site
        return failure

    def _line_of(self, traceback: TracebackType | None) -> Site | None:
        site = None
        while traceback is not None:
            code = traceback.tb_frame.f_code
            if author_of_code(code, traceback.tb_frame.f_globals.get("__name__")) == "user":
                site = self._sites.line(code, traceback.tb_lineno)
            traceback = traceback.tb_next
        return site


def _is_torchs(error: BaseException) -> bool:
    """Not one that torch only hands on, from the system or from a DataLoader's worker."""
    codes = [frame.f_code for frame, _ in walk_tb(error.__traceback__)][-1:]
    own = (code for code in codes if code.co_qualname != frame_names.RERAISE)
    return not isinstance(error, OSError) and any(author_of(c.co_filename) == "torch" for c in own)
