"""A busy subscription on a thread of its own.

rclpy's executor gathers every topic, timer and service of the node anew for each message, twice. This waits for one.
"""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from rclpy.callback_groups import CallbackGroup
from rclpy.guard_condition import GuardCondition
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.subscription import Subscription


class Unexecuted(CallbackGroup):
    """Keeps its subscriptions from the executor."""

    def can_execute(self, entity: object) -> bool:
        return False


@contextmanager
def streaming(node: Node, subscription: Subscription) -> Iterator[None]:
    """Calls an `Unexecuted` subscription's callback with each message, in order. Leaving waits for the last call."""
    closed, wake = Event(), GuardCondition(None, None, node.context)

    def deliver() -> None:
        wait_set = rclpy_implementation.WaitSet(1, 1, 0, 0, 0, 0, node.context.handle)  # as in `wait_for_message`
        while not closed.is_set():
            wait_set.clear_entities()
            wait_set.add_subscription(subscription.handle)
            wait_set.add_guard_condition(wake.handle)
            wait_set.wait(-1)
            try:
                if taken := subscription.handle.take_message(subscription.msg_type, False):
                    subscription.callback(taken[0])
            except Exception:  # one message must not leave the topic unheard
                node.get_logger().error(traceback.format_exc(), throttle_duration_sec=10.0)

    thread = Thread(target=deliver, daemon=True)
    thread.start()
    try:
        yield
    finally:
        closed.set()
        wake.trigger()
        thread.join()
        wake.destroy()
