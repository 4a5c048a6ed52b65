import grpc

from local_keys import FIRST


def test_list_keys_reads_every_page(connect, start_server):
    names = [f"key-{number:03}" for number in range(101)]  # A page holds 100.
    client = connect(start_server({f"{name}.pem": FIRST for name in names}).address)
    keys = client.list_keys()
    assert [key.name for key in keys] == names
    assert keys[-1] == client.get_key(names[-1])


def test_server_info_is_read_despite_a_refusal(connect, relay):
    relay.refusals.append((grpc.StatusCode.UNAVAILABLE, "DRAINING"))
    info = connect(relay.address).server_info()
    assert info.version
    assert [engine.kind for engine in info.engines] == ["cpu"]
    assert (info.limits.max_batch_items, info.limits.max_queue_items) == (4096, 65536)
