"""The rest of a robot: it publishes images and odometry, and listens to what the nodes say."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from threading import Event, Thread
from time import monotonic, sleep
from typing import Any, TypeVar

from diagnostic_msgs.msg import DiagnosticArray
from duskloc_msgs.msg import Status
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import QoSProfile

from duskloc.types import Sample
from duskloc_ros.convert import stamp_of
from duskloc_ros.core.discovery import handshake
from duskloc_ros.core.wiring import IMAGE, INFO, STATUS, Wiring
from duskloc_ros.frames.output import FrameOutput
from duskloc_ros.harness.program import Program
from duskloc_ros.settings import CameraSettings
from duskloc_ros.sources.transform_output import TransformOutput

Result = TypeVar("Result")

PATIENCE = 120.0  # seconds
STAGES = {"single": ("pipeline_node",), "separate": ("enhance_node", "features_node", "localize_node")}


def wait_for(condition: Callable[[], Result | None], seconds: float = PATIENCE) -> Result:
    """The first true value that `condition` gives."""
    deadline = monotonic() + seconds
    while not (result := condition()):
        if monotonic() > deadline:
            raise TimeoutError(f"still waiting after {seconds} s")
        sleep(0.02)
    return result


class Robot(Wiring):
    """A context manager, within `private_ros()`. Leaving it stops the programs that it started."""

    def __init__(self, namespace: str = "/", camera: bool = True) -> None:
        remappings = [word for topic in ("tf", "tf_static", "clock") for word in ("-r", f"/{topic}:={topic}")]
        super().__init__(Node("robot", namespace=namespace, cli_args=["--ros-args", *remappings]))
        self.namespace, self.programs = namespace, list[Program]()
        self.stage_parameters: dict[str, object] = {"save_pose": False}
        self.statuses: list[Status] = self.listen(Status, STATUS)
        self.reports: dict[str, list[DiagnosticArray]] = {}
        self.subscribe(DiagnosticArray, "/diagnostics", self._keep_report, 50)
        self._has_camera = camera
        if camera:
            self.camera = FrameOutput(self, IMAGE, INFO)
            self.transforms = TransformOutput(self, CameraSettings())
        self._executor, self._done = SingleThreadedExecutor(), Event()
        self._executor.add_node(self.node)
        self._thread = Thread(target=self._spin, daemon=True)
        self._thread.start()

    def __exit__(self, *error: Any) -> None:
        for program in self.programs:
            program.stop()
        self._done.set()
        self._executor.wake()
        self._thread.join()
        self._executor.shutdown()
        self.node.destroy_node()

    def start(self, name: str, parameters: Mapping[str, object], wrapper: Sequence[object] = ()) -> Program:
        self.programs.append(Program(name, parameters, self.namespace, wrapper))
        return self.programs[-1]

    def start_stages(self, layout: str, parameters: Mapping[str, object]) -> list[Program]:
        return [self.start(name, {**self.stage_parameters, **parameters}) for name in STAGES[layout]]

    def await_localizer(self) -> None:
        def is_ready() -> bool:
            if failed := [program for program in self.programs if (program.process.poll() or 0) > 0]:
                raise RuntimeError(failed[0].output)
            return (not self._has_camera or self.camera.wanted) and bool(self.publishers_on(STATUS))

        wait_for(is_ready)
        self.meet()

    def meet(self) -> None:
        """Waits until the nodes that we see know of everything that we publish and listen to."""
        if not handshake(self, self._done, PATIENCE):
            raise TimeoutError("a node does not answer")

    def listen(self, kind: type, topic: str, qos: QoSProfile | int = 1000) -> list[Any]:
        """A list that grows."""
        messages: list[Any] = []
        self.subscribe(kind, topic, lambda message: messages.append(message), qos)
        return messages

    def send(self, sample: Sample) -> None:
        assert sample.frame
        self.transforms.publish(sample)
        self.camera.publish(replace(sample.frame, stamp=sample.stamp), CameraSettings().frame_id)

    def ask(self, sample: Sample) -> Status:
        """Sends a sample, and waits for the answer to it."""
        known = len(self.statuses)
        self.send(sample)
        return wait_for(lambda: next((s for s in self.statuses[known:] if stamp_of(s.header) == sample.stamp), None))

    def diagnostics(self, node: str = "duskloc") -> dict[str, str]:
        """The node's latest values, with its `message`; empty until it has reported."""
        if not (reports := self.reports.get(node)):
            return {}
        status = reports[-1].status[0]
        return {"message": status.message, **{item.key: item.value for item in status.values}}

    def call(self, kind: Any, service: str, **request: object) -> Any:
        client = self.client(kind, service)
        wait_for(client.service_is_ready)
        self.meet()
        future = client.call_async(kind.Request(**request))
        wait_for(future.done)
        return future.result()

    def _keep_report(self, message: DiagnosticArray) -> None:
        namespace, _, node = message.status[0].name.rpartition("/")
        if namespace == self.namespace.rstrip("/"):
            self.reports.setdefault(node, []).append(message)

    def _spin(self) -> None:
        while not self._done.is_set():
            self._executor.spin_once(timeout_sec=0.5)
