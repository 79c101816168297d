import socket

from olm_components.testing.sandbox.processes import LOOPBACK, free_port


def test_a_free_port_is_given_out_once_and_can_be_bound():
    ports = [free_port() for _ in range(300)]
    assert len(set(ports)) == len(ports)
    socket.create_server((LOOPBACK, ports[0])).close()
