"""One run's jobs on BlueQubit: priced first, submitted once, and never left running.

This uses the SDK's job API rather than its client, which asks PyPI for updates, prices a job
without its shots, resends a submission after a gateway error and waits minutes for a cancellation.
"""

import contextlib
import logging
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import requests
from bluequbit import EstimateResult, JobResult
from bluequbit.api import jobs
from bluequbit.backend_connection import BackendConnection
from bluequbit.exceptions import (
    BQJobExceedsSerializedCircuitSizeLimitError,
    BQUnauthorizedAccessError,
)
from bluequbit.job_metadata_constants import JOB_NON_TERMINAL_STATES
from bluequbit.local_execution import run_circuits_local

from bornbench.errors import InputError
from bornbench.spending import Budget, OverBudgetError, within

# A Qiskit circuit without measurements, and the device's options.
Request = tuple[Any, dict[str, int] | None]

_REPLY_SECONDS = 60.0
_CLEAN_UP_REPLY_SECONDS = 0.9  # three requests must fit in the time an interrupted worker has
_PAUSES = (0.5, 1.0, 2.0, 4.0)  # between attempts, in seconds
_LONGEST_POLL_PAUSE = 2.0
_CLOCK_SKEW = timedelta(minutes=10)
_GAVE_UP_WAITING = (408, 499)  # a gateway may say so after the service has taken the job
_T = TypeVar("_T")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _SingleAttempt:
    """The SDK's connection without its retries, and with a time limit of our own.

    The SDK has no public way to ask for that, or for the address and headers that it would use.
    """

    connection: Any
    seconds: float

    def send_request(self, req_type: str, path: str, **parts: Any) -> requests.Response:
        query = parts.get("params", {}).items()
        response = requests.request(
            req_type,
            self.connection._main_endpoint + path,
            params={key: ",".join(item) if isinstance(item, list) else item for key, item in query},
            data=parts.get("data"),
            json=parts.get("json_req"),
            headers=self.connection._default_headers | parts.get("headers", {}),
            timeout=self.seconds,
            allow_redirects=False,
        )
        if response.status_code == 401:  # no `RequestException`, after which a caller tries again
            raise BQUnauthorizedAccessError("")
        if response.status_code >= 300:
            reason = f"HTTP {response.status_code}: {response.text}"
            raise requests.HTTPError(reason, response=response)
        return response


class Account:
    """Runs jobs within a cap. A job costs the highest figure that was quoted or billed for it."""

    def __init__(
        self, token: str, device: str, max_cost: float, timeout: float, batch: int
    ) -> None:
        self._token, self._device, self._budget = token, device, Budget(max_cost)
        self._timeout, self._batch = timeout, batch
        self._since = datetime.now(UTC) - _CLOCK_SKEW
        self._costs: dict[str, float] = {}  # by job name
        self._open: dict[str, str | None] = {}  # the id, once known, of each job that may be live

    def run(self, circuits: Sequence[Request], shots: int | None) -> list[Any]:
        """Each circuit's counts, or its probabilities if `shots` is None."""
        return self._guarded(lambda: self._run(circuits, shots))

    def require_affordable(self, planned: Sequence[tuple[Request, int | None, int]]) -> None:
        """Price each (circuit, shots, number of jobs like it), and reserve the sum."""
        price = self._guarded(
            lambda: sum(
                count * self._estimate(self._order(circuit, shots))
                for circuit, shots, count in planned
            )
        )
        if not within(total := self._budget.reserve(price), self._budget.cap):
            raise OverBudgetError(
                f"This run may need {sum(count for *_, count in planned):,} BlueQubit jobs and "
                f"cost ${price:,.2f}. That makes ${total:,.2f} in all, over the cap of "
                f"${self._budget.cap:,.2f}, so none was submitted. Lower train.steps "
                "(experiment.steps as published) or train.restarts, or raise backend.max_cost."
            )

    def _guarded(self, work: Callable[[], _T]) -> _T:
        """However the work ends, leave no job running and the token in no message."""
        sdk_log = logging.getLogger("bluequbit-python-sdk")
        sdk_log.addFilter(self._redact_record)
        try:
            return work()
        except BQJobExceedsSerializedCircuitSizeLimitError as error:
            failure: Exception = InputError(f"{error} Use a smaller model or backend=native.")
        except BQUnauthorizedAccessError:
            failure = RuntimeError(
                "BlueQubit says that the token is not authorized (HTTP 401). Set "
                "BLUEQUBIT_API_TOKEN to a valid one."
            )
        except (InputError, TimeoutError) as error:
            failure = type(error)(self._redact(error))
        except Exception as error:
            reason = self._redact(f"{error} {error.__cause__ or ''}").strip()[:600]
            failure = RuntimeError(f"BlueQubit failed: {reason}")
        finally:
            self._cancel_open_jobs()
            sdk_log.removeFilter(self._redact_record)
        raise failure  # out here it has no chain of causes, in which a reply could quote the token

    @cached_property
    def _connection(self) -> Any:
        return BackendConnection(self._token)

    def _order(self, circuit: Request, shots: int | None) -> dict[str, Any]:
        program, options = circuit
        return {
            "circuits": program if shots is None else program.measure_all(inplace=False),
            "device": self._device,
            "job_name": f"bornbench-{uuid.uuid4().hex}",
            "shots": shots,
            "options": options,
        }

    def _run(self, circuits: Sequence[Request], shots: int | None) -> list[Any]:
        written = [self._order(circuit, shots) for circuit in circuits]
        orders = {order["job_name"]: order for order in written}
        names = list(orders)
        prices = {name: self._estimate(order) for name, order in orders.items()}
        finished: dict[str, Any] = {}
        for start in range(0, len(names), self._batch):
            deadline = time.monotonic() + self._timeout
            for name in names[start : start + self._batch]:
                self._require_budget(sum(prices.values()))
                self._raise_cost(name, prices.pop(name))
                self._note(name, self._submit(orders[name]), finished)
            self._wait(deadline, finished)
        return [_checked(finished[name], orders[name]["circuits"], shots) for name in names]

    def _estimate(self, order: dict[str, Any]) -> float:
        estimate = EstimateResult(jobs.submit_jobs(self._connection, **order, estimate_only=True))
        if estimate.error_message or estimate.estimated_cost is None:
            reason = estimate.error_message or "no reason given"
            raise InputError(f"BlueQubit gave no price, so nothing was submitted: {reason}")
        return estimate.estimated_cost

    def _raise_cost(self, name: str, dollars: float) -> bool:
        """Whether the figure is above those known for this job."""
        rise = max(0.0, dollars - self._costs.setdefault(name, 0.0))
        self._costs[name] += rise
        self._budget.spend(rise)
        return rise > 0

    def _require_budget(self, upcoming: float) -> None:
        if not within(total := self._budget.reserve(upcoming), self._budget.cap):
            raise OverBudgetError(
                f"BlueQubit's jobs would cost ${total:,.2f} in all, over the cap of "
                f"${self._budget.cap:,.2f}. Raise backend.max_cost to spend more."
            )

    def _submit(self, order: dict[str, Any]) -> dict[str, Any]:
        """A submission whose fate is unknown is looked for by name, and never sent again."""
        name, once = order["job_name"], _SingleAttempt(self._connection, _REPLY_SECONDS)
        for pause in _PAUSES:
            self._open[name] = None
            try:
                return jobs.submit_jobs(once, **order, asynchronous=True)
            except BQUnauthorizedAccessError:
                del self._open[name]
                raise
            except requests.RequestException as error:
                failure = error
            status = failure.response.status_code if failure.response is not None else 500
            if not 400 <= status < 500 or status in _GAVE_UP_WAITING:
                break
            del self._open[name]  # turned away, so there is no job
            if status != 429:
                raise failure
            time.sleep(pause)
        else:
            raise failure
        for pause in _PAUSES:
            time.sleep(pause)
            with contextlib.suppress(requests.RequestException):
                if found := self._find(once).get(name):
                    return found
        raise RuntimeError(f"{name} was not sent again, as it might be billed twice. {failure}")

    def _find(self, once: _SingleAttempt) -> dict[str, Any]:
        recent = jobs.search_jobs(once, created_later_than=self._since)["data"]
        return {job.get("job_name"): job for job in recent}

    def _note(self, name: str, reply: dict[str, Any], finished: dict[str, Any]) -> None:
        self._open[name] = reply["job_id"]
        job = JobResult(reply)
        dearer = self._raise_cost(name, max(job.estimated_cost or 0, job.cost or 0))
        if job.run_status in JOB_NON_TERMINAL_STATES:
            if dearer:
                self._require_budget(0)
            return
        del self._open[name]
        if not job.ok:
            raise RuntimeError(f"job {job.job_id} is {job.run_status}. {job.error_message or ''}")
        finished[name] = job

    def _wait(self, deadline: float, finished: dict[str, Any]) -> None:
        pause = 0.02
        while self._open:
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError(
                    f"BlueQubit did not finish in {self._timeout:g} s. Raise backend.timeout."
                )
            time.sleep(min(pause, left))
            pause = min(1.5 * pause, _LONGEST_POLL_PAUSE)
            names = {job_id: name for name, job_id in self._open.items()}
            once = _SingleAttempt(self._connection, min(_REPLY_SECONDS, left + 1))
            with contextlib.suppress(requests.RequestException):  # the job outlives a lost poll
                for reply in jobs.search_jobs(once, job_ids=list(names))["data"]:
                    self._note(names[reply["job_id"]], reply, finished)

    def _cancel_open_jobs(self) -> None:
        if not self._open:
            return
        once = _SingleAttempt(self._connection, _CLEAN_UP_REPLY_SECONDS)
        left, self._open = self._open, {}

        def cancel(ids: dict[str, str]) -> None:
            replies = jobs.cancel_jobs(once, list(ids.values())) if ids else []
            for name, reply in zip(ids, replies, strict=True):
                if reply.get("ret") != "FAILED":
                    del left[name]

        # Whatever goes wrong here must not hide the error that led here.
        with contextlib.suppress(Exception):
            cancel({name: job_id for name, job_id in left.items() if job_id})
        with contextlib.suppress(Exception):
            found = self._find(once) if None in left.values() else {}
            cancel({name: found[name]["job_id"] for name in left if name in found})
        if left:
            _log.warning("Check on BlueQubit that these are not running: %s", ", ".join(left))

    def _redact(self, text: object) -> str:
        return str(text).replace(self._token, "[token]")

    def _redact_record(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = self._redact(record.getMessage()), ()
        return True


class LocalAccount:
    """The SDK's local mode, which needs no token, sends nothing and costs nothing.

    Its client would still call the service as it starts, so this calls the simulator behind it.
    """

    def run(self, circuits: Sequence[Request], shots: int | None) -> list[Any]:
        """As `Account.run`. The SDK gives a state, and like the service this takes no seed."""
        results: list[Any] = []
        for program, _ in circuits:
            table = _checked(run_circuits_local(program, "cpu"), program, None)
            if shots is not None:
                counts = np.random.default_rng().multinomial(shots, table)
                table = {f"{i:0{program.num_qubits}b}": counts[i] for i in np.flatnonzero(counts)}
            results.append(table)
        return results

    def require_affordable(self, planned: Sequence[tuple[Request, int | None, int]]) -> None:
        """Everything is."""


def _checked(job: Any, program: Any, shots: int | None) -> Any:
    n = program.num_qubits
    if shots is None:
        table = np.abs(job.get_statevector()) ** 2
        if table.shape != (2**n,) or not abs(table.sum() - 1) < 1e-4:
            raise RuntimeError(f"job {job.job_id} gave no normalised state of {n} qubits.")
        return table / table.sum()
    counts = job.get_counts() or {}
    if (total := sum(counts.values())) != shots or any(count % 1 for count in counts.values()):
        raise RuntimeError(f"the counts of job {job.job_id} sum to {total}, not {shots} shots.")
    if any(len(outcome) != n or outcome.strip("01") for outcome in counts):
        raise RuntimeError(f"the outcomes of job {job.job_id} are not strings of {n} bits.")
    return {outcome: int(count) for outcome, count in counts.items() if count}
