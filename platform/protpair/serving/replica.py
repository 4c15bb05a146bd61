"""What every replica does when it starts."""

from ray.serve._private import replica

from protpair import cluster


def keep_to_loopback() -> None:
    """On a private cluster, binds the replica's internal gRPC port to loopback.

    Serve opens it on every interface, after the constructor, and has no option for the address.
    """
    if cluster.is_private():
        bind = replica.add_port_to_grpc_server
        replica.add_port_to_grpc_server = lambda server, _: bind(server, "127.0.0.1:0")
