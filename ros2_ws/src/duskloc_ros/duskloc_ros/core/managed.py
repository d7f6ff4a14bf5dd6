"""A lifecycle node that starts itself, reports at 1 Hz, and takes new parameters without a restart."""

import logging
from collections.abc import Callable
from threading import Event
from typing import Any, ClassVar, NamedTuple

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.exceptions import InvalidHandle
from rclpy.executors import SingleThreadedExecutor
from rclpy.expand_topic_name import expand_topic_name
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions

from duskloc.config import Config, load_config
from duskloc.errors import DusklocError
from duskloc.maps import Map
from duskloc.process.runtime import devices_in_use, limit_threads
from duskloc_ros.core import parameters
from duskloc_ros.core.wiring import Wiring
from duskloc_ros.settings import STAGE_SECTIONS, NodeSettings, StageSettings, listed

Connect = Callable[[Wiring], None]
SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE


class _Loaded(NamedTuple):
    settings: NodeSettings
    config: Config
    connect: Connect
    device: str


def _describe(error: Exception) -> str:
    return str(error) if isinstance(error, DusklocError | OSError) else repr(error)


class ManagedNode(LifecycleNode):
    name: ClassVar[str]
    settings_model: ClassVar[type[NodeSettings]] = StageSettings
    sections: ClassVar[tuple[str, ...]] = STAGE_SECTIONS

    def load(self, settings: Any, config: Config, map_: Map | None) -> Connect:
        """Does all that is slow or can fail, changing nothing. What it returns is called on each activation."""
        raise NotImplementedError

    @classmethod
    def main(cls, stop: Event) -> int:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        node, executor = cls(stop), SingleThreadedExecutor()
        executor.add_node(node)
        try:
            if node._given.get("autostart", True) and node.trigger_configure() == SUCCESS:
                node.trigger_activate()
            if node.failure:
                return 1
            while not stop.is_set():
                try:
                    executor.spin_once()
                except InvalidHandle:  # Humble raises it for what one callback has destroyed before another's turn
                    continue
                except rclpy_implementation.RCLError as error:  # such as a request to activate an active node
                    node.get_logger().error(str(error), throttle_duration_sec=1.0)
            return 1 if node.failure else 0
        finally:
            node._wiring.close()
            executor.shutdown()
            node.destroy_node()
            rclpy.shutdown()

    def __init__(self, stop: Event) -> None:
        super().__init__(self.name, automatically_declare_parameters_from_overrides=True)
        self.stop, self.failure = stop, ""
        self._given = parameters.declare(self, self.settings_model, self.sections)
        self._loaded: _Loaded | None = None
        self._wiring, self._active = Wiring(self), False
        self._unshown: tuple[NodeSettings | Config, ...] = ()
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.create_timer(1.0, self._report, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self.add_on_set_parameters_callback(self._change)
        log = logging.getLogger("duskloc")
        log.addHandler(_Forward(self))
        log.setLevel(logging.INFO)

    def fail(self, error: Exception) -> TransitionCallbackReturn:
        self.failure = _describe(error)
        self.get_logger().error(self.failure)
        return FAILURE

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            self._use(self._load(self._given))
        except Exception as error:  # rclpy would swallow it without a word
            return self.fail(error)
        return SUCCESS

    def on_activate(self, state: LifecycleState | None) -> TransitionCallbackReturn:
        try:
            self._wire(replacing=state is None)
        except Exception as error:
            return self.fail(error)
        return SUCCESS

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._wiring.close()
        self._wiring, self._active = Wiring(self), False
        return SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._loaded = None
        return self.on_deactivate(state)

    on_shutdown = on_cleanup

    def _load(self, given: dict[str, Any]) -> _Loaded:
        settings, overrides = parameters.split(given, self.settings_model, self.sections)
        for name, topics in settings:
            for topic in filter(None, listed(topics) if name.endswith("_topic") else ()):
                self._check_topic(name, topic)
        folder, preset = getattr(settings, "map", None), getattr(settings, "preset", None)
        map_ = Map.open(folder.expanduser()) if folder else None
        stored = map_.config.model_dump() if map_ and not preset else {}
        config = load_config(preset or "default", stored, overrides)
        return _Loaded(settings, config, self.load(settings, config, map_), "+".join(sorted(devices_in_use())) or "cpu")

    def _use(self, loaded: _Loaded) -> None:
        limit_threads(loaded.config.runtime.threads)
        self._loaded, self._unshown, self.failure = loaded, (loaded.settings, loaded.config), ""

    def _check_topic(self, name: str, topic: str) -> None:
        try:
            expand_topic_name(topic, self.get_name(), self.get_namespace())
        except ValueError as error:
            raise DusklocError(f"bad parameter {name}: {topic!r} is not a valid topic name") from error

    def _wire(self, replacing: bool) -> None:
        assert self._loaded
        self._wiring.close()
        self._wiring, self._active = Wiring(self, self._wiring if replacing else None), False
        try:
            self._loaded.connect(self._wiring)
        except Exception:
            self._wiring.close()
            raise
        self._wiring.health.set(inference_device=self._loaded.device)
        self._active, self.failure = True, ""

    def _change(self, changes: list[Parameter]) -> SetParametersResult:
        """A change that does not load or connect is refused, and the node goes on with the settings that it had."""
        if not (changed := parameters.user_values(changes)):
            return SetParametersResult(successful=True)
        given, loaded, active = self._given | changed, self._loaded, self._active
        try:
            if loaded:
                self._use(self._load(given))
            else:
                parameters.split(given, self.settings_model, self.sections)
            if active:
                self._wire(replacing=True)
        except Exception as error:
            if loaded:
                self._use(loaded)
            if active and not self._active:
                self.on_activate(None)
            return SetParametersResult(successful=False, reason=_describe(error))
        self._given = given
        return SetParametersResult(successful=True)

    def _report(self) -> None:
        if self._unshown:
            self.remove_on_set_parameters_callback(self._change)
            self.set_parameters(parameters.stale(self, *self._unshown))
            self.add_on_set_parameters_callback(self._change)
            self._unshown = ()
        health = self._wiring.health
        health.problem("lifecycle", self.failure or ("" if self._active else "not active"), bool(self.failure))
        status = health.report()
        status.name, status.hardware_id = self.get_fully_qualified_name(), "duskloc"
        message = DiagnosticArray(status=[status])
        now = self.get_clock().now()
        message.header.stamp = (now if now.nanoseconds else Clock().now()).to_msg()  # zero before the first /clock
        self._diagnostics.publish(message)


class _Forward(logging.Handler):
    """Sends the core's notes, such as the device that it chose, to the ROS log."""

    def __init__(self, node: ManagedNode) -> None:
        super().__init__()
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            self._logger.warning(record.getMessage())
        else:
            self._logger.info(record.getMessage())
