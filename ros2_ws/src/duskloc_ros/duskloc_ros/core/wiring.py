"""The publishers, subscriptions, timers and threads of one activation, which all end together."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from rclpy.client import Client
from rclpy.clock import Clock, ClockType
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.subscription import Subscription
from rclpy.timer import Timer

from duskloc.errors import DusklocError
from duskloc_ros.core.health import Health
from duskloc_ros.core.stream import Unexecuted, streaming

try:
    from rclpy.event_handler import PublisherEventCallbacks, SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import PublisherEventCallbacks, SubscriptionEventCallbacks

IMAGE, INFO = "camera/image_raw", "camera/camera_info"
ENHANCED_FRAME = "duskloc/enhanced/frame"
ENHANCED_IMAGE = "duskloc/enhanced/image"
ENHANCED_INFO = "duskloc/enhanced/camera_info"
FEATURES = "duskloc/features"
STATUS = "duskloc/status"

NEWEST = QoSProfile(depth=2)  # reliable, as one lost fragment loses a large message; shallow, so that none grows old
NEWEST_OF_EACH = QoSProfile(depth=6)  # for a topic that several cameras share
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
TF = QoSProfile(depth=100)
TF_STATIC = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Wiring(ExitStack):
    """Things end in reverse order, so a thread that is started last stops before what it uses."""

    def __init__(self, node: Node, replaces: "Wiring | None" = None) -> None:
        """One that `replaces` another after a change of parameters inherits its `memory`."""
        super().__init__()
        self.node, self._is_replacement = node, replaces is not None
        self.memory: dict[str, Any] = replaces.memory if replaces else {}
        self.health = Health(node.get_logger())

    def now(self) -> int:
        """ROS time, which is zero before the first /clock."""
        return self.node.get_clock().now().nanoseconds

    def publisher(self, kind: type, topic: str, qos: QoSProfile | int) -> Publisher:
        # The executor would poll a handler for each publisher at every message.
        silent = PublisherEventCallbacks(use_default_callbacks=False)
        publisher = self.node.create_publisher(kind, topic, qos, event_callbacks=silent)
        self.callback(self.node.destroy_publisher, publisher)
        return publisher

    def subscribe(
        self, kind: type, topic: str, receive: Callable[[Any], None], qos: QoSProfile | int, **options: Any
    ) -> Subscription:
        try:
            subscription = self.node.create_subscription(kind, topic, receive, qos, **options)
        except rclpy_implementation.RCLError as error:  # rcl overwrites the reason with "invalid allocator"
            raise DusklocError(f"cannot subscribe to {topic} as {kind.__name__}: has it another type?") from error
        self.callback(self.node.destroy_subscription, subscription)
        return subscription

    def stream(self, kind: type, topic: str, receive: Callable[[Any], None], qos: QoSProfile | int) -> None:
        """Like `subscribe`, for a busy topic. `receive` is called on a thread of its own."""
        silent = SubscriptionEventCallbacks(use_default_callbacks=False)
        subscription = self.subscribe(kind, topic, receive, qos, callback_group=Unexecuted(), event_callbacks=silent)
        self.enter_context(streaming(self.node, subscription))

    def service(self, kind: type, name: str, serve: Callable[[Any, Any], Any]) -> None:
        self.callback(self.node.destroy_service, self.node.create_service(kind, name, serve))

    def client(self, kind: type, name: str) -> Client:
        client = self.node.create_client(kind, name)
        self.callback(self.node.destroy_client, client)
        return client

    def every(self, seconds: float, call: Callable[[], None]) -> Timer:
        """By the steady clock, which goes on while a bag is paused."""
        timer = self.node.create_timer(seconds, call, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self.callback(self.node.destroy_timer, timer)
        return timer

    def once_wanted(self, start: Callable[[], object], *outputs: Publisher) -> None:
        """Calls `start` when an output first has a subscriber, so a chain takes no image until all of it is joined."""
        if self._is_replacement:  # whoever changed a parameter must hear of every fault
            start()
            return

        def check() -> None:
            wanted = any(output.get_subscription_count() for output in outputs)
            self.health.set(state="running" if wanted else f"waiting for a subscriber to {outputs[0].topic_name}")
            if wanted:
                timer.cancel()
                try:
                    start()
                except Exception as error:
                    self.health.problem("input", str(error), serious=True)

        timer = self.every(0.05, check)

    def publishers_on(self, topic: str) -> list[Any]:
        return self.node.get_publishers_info_by_topic(self.node.resolve_topic_name(topic), no_mangle=False)
