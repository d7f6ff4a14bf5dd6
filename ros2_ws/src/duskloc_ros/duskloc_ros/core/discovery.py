"""Discovery is one-sided: that we see a node does not mean that it sees us, and until it does, messages are lost."""

from threading import Event
from time import monotonic

from lifecycle_msgs.srv import GetState

from duskloc_ros.core.wiring import Wiring

POLL, RETRY = 0.01, 0.5  # seconds


def handshake(wiring: Wiring, stop: Event, seconds: float) -> bool:
    """Waits until duskloc's nodes in our namespace know all our publishers and subscriptions; False if they do not.

    DDS announces a process's endpoints in the order they were made, so an answer to a new client proves it.
    Another thread must spin our node.
    """
    node, deadline = wiring.node, monotonic() + seconds
    prefix = node.resolve_service_name("duskloc")
    for name, _ in node.get_service_names_and_types():
        if name.startswith(prefix) and name.endswith("/get_state"):
            client, answered, asked = wiring.client(GetState, name), Event(), -RETRY
            while not answered.wait(POLL):
                if stop.is_set() or monotonic() > deadline:
                    return False
                if client.service_is_ready() and monotonic() - asked > RETRY:
                    client.call_async(GetState.Request()).add_done_callback(lambda _, event=answered: event.set())
                    asked = monotonic()
    return True
