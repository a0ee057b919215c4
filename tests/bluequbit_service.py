"""A stand-in for BlueQubit on loopback, inferred from its SDK, that runs the circuits on Aer."""

import base64
import io
import itertools
import json
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

TOKEN = "secret-7f3a9c51e2"
_SIMULATOR = ThreadPoolExecutor(1)  # Qiskit crashes if the thread that imported it has ended


class Service(ThreadingHTTPServer):
    """Tests set the attributes to make it misbehave. Prices are in cents."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.jobs, self.files = [], {}, {}
        self.estimate, self.quote, self.bill = 0, 0, 0
        self.status = "COMPLETED"
        self.faults = []  # for the next submissions: (HTTP status or "hang", is the job made?)
        self.failed_polls, self.poll_status = 0, 503
        self.reverse_bits = False
        self.lost_shots = 0
        self.closing = threading.Event()
        self.numbers = itertools.count()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    @property
    def statuses(self):
        return [job["run_status"] for job in self.jobs.values()]

    def wait_for_jobs(self, count):
        deadline = time.monotonic() + 90
        while len(self.jobs) < count:
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def make_job(self, order):
        number = next(self.numbers)
        job_id = f"job{number}"
        job = {key: order[key] for key in ("job_name", "device", "shots")} | {
            "job_id": job_id,
            "run_status": "QUEUED",
            "created_on": datetime.now(UTC).isoformat(),
            "estimated_cost": self.quote,
            "device_options": order["circuit"].get("options"),
            "results_path": f"{self.address}/results/{job_id}/",
        }
        results = _SIMULATOR.submit(self.simulate, job_id, order, number).result()
        self.jobs[job_id] = job | results | {"cost": self.bill, "run_status": self.status}
        return job

    def simulate(self, job_id, order, seed):
        from qiskit import qpy
        from qiskit_aer import AerSimulator

        (program,) = qpy.load(io.BytesIO(base64.b64decode(order["circuit"]["circuit"])))
        simulator = AerSimulator(method="statevector", seed_simulator=seed)
        if order["device"] == "mps.cpu":
            simulator.set_options(
                method="matrix_product_state",
                mps_sample_measure_algorithm="mps_probabilities",
                matrix_product_state_max_bond_dimension=(
                    order["circuit"]["options"]["mps_bond_dimension"]
                ),
            )
        if order["shots"] is None:
            program.save_statevector()
            state = simulator.run(program).result().get_statevector()
            amplitudes = (state.reverse_qargs() if self.reverse_bits else state).data
            self.files[f"/results/{job_id}/statevector.txt"] = "\n".join(map(str, amplitudes))
            return {"has_statevector": True}
        result = simulator.run(program, shots=order["shots"] - self.lost_shots).result()
        step = -1 if self.reverse_bits else 1
        counts = {outcome[::step]: count for outcome, count in result.get_counts().items()}
        self.files[f"/results/{job_id}/metadata.json"] = json.dumps({"counts": counts})
        return {"top_128": dict(sorted(counts.items(), key=lambda item: -item[1])[:128])}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def handle_any(self):
        service, url = self.server, urlsplit(self.path)
        service.requests.append(self.command)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if url.path in service.files:
            return self.reply(200, service.files[url.path])
        if self.headers["Authorization"] != f"SDK {TOKEN}":
            return self.fail(401)
        if self.command == "GET":
            return self.search(parse_qs(url.query))
        order = json.loads(zlib.decompress(body) if self.headers["Content-Encoding"] else body)
        if self.command == "PATCH":
            for job_id in order["job_ids"]:
                service.jobs[job_id]["run_status"] = "CANCELED"
            return self.reply(200, json.dumps({"data": [{"ret": "OK"} for _ in order["job_ids"]]}))
        if order["estimate_only"]:
            if service.estimate == "fail":
                return self.fail(400)
            return self.reply(200, json.dumps({"data": {"estimated_cost": service.estimate}}))
        status, is_made = service.faults.pop(0) if service.faults else (200, True)
        job = service.make_job(order) if is_made else None
        if status == "hang":
            return service.closing.wait()
        return self.reply(200, json.dumps({"data": job})) if status == 200 else self.fail(status)

    do_GET = do_POST = do_PATCH = handle_any

    def search(self, query):
        service = self.server
        if "job_ids" in query and service.failed_polls:
            service.failed_polls -= 1
            return self.fail(service.poll_status)
        ids = query["job_ids"][0].split(",") if "job_ids" in query else list(service.jobs)
        page = ids[::-1][int(query.get("offset", [0])[0]) :][: int(query["limit"][0])]
        found = [service.jobs[job_id] for job_id in page]
        return self.reply(200, json.dumps({"data": found, "total_count": len(ids)}))

    def fail(self, status):
        """As a careless gateway might, it quotes the request's headers."""
        self.reply(status, f"Refused: {self.headers['Authorization']}")

    def reply(self, status, text):
        self.send_response(status)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())
