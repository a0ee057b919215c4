import signal

import pytest

from bornbench.harness import interrupts
from bornbench.harness.execution.shared_store import SharedStore


@pytest.mark.parametrize(("signals", "steps"), [(1, ["end"]), (2, [])])
def test_one_ctrl_c_lets_a_transaction_end(signals, steps, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = []

    def transaction(client):
        for _ in range(signals):
            signal.raise_signal(signal.SIGINT)
        done.append("end")

    client = SharedStore().client
    monkeypatch.setattr("mlflow.MlflowClient.create_run", transaction)
    with pytest.raises(KeyboardInterrupt), interrupts.heeded():
        client.create_run()
    assert done == steps
