"""Training under autocast and FSDP, in two processes that talk over loopback."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from support.processes import finish, start

import rowwise as rw

EXAMPLE = Path(__file__).parents[2] / "examples" / "train_transformer.py"
PROCESSES, STEPS = 2, 12


def _curve(example, ops, rank, mesh):
    from torch.distributed.fsdp import fully_shard

    torch.manual_seed(0)
    model = example["Transformer"](example[ops])
    for module in (*model.blocks, model):
        fully_shard(module, mesh=mesh)
    optimizer, losses = torch.optim.AdamW(model.parameters(), lr=3e-3), []
    # Each process has its own windows of a text that counts in threes.
    for starts in torch.randint(32, (STEPS, PROCESSES, 2, 1)):
        window = (starts[rank] + 3 * torch.arange(17)) % 32
        with torch.autocast("cpu"):
            loss = model(window[:, :-1], window[:, 1:])
        assert loss.dtype == torch.float32
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    with pytest.raises(TypeError, match=r"DTensor.*to_local\(\).*full_tensor\(\)"):
        rw.softmax(model.blocks[0].mlp_gain)
    return losses


def _train(rank, folder):
    from torch import distributed

    distributed.init_process_group("gloo", f"file://{folder}/rendezvous", rank=rank, world_size=PROCESSES)
    mesh, example = distributed.init_device_mesh("cpu", (PROCESSES,)), runpy.run_path(str(EXAMPLE))
    curves = [_curve(example, ops, rank, mesh) for ops in ("PyTorch", "Rowwise")]
    Path(folder, f"{rank}.json").write_text(json.dumps(curves))
    distributed.destroy_process_group()


def test_a_sharded_transformer_follows_pytorchs_own_curve_under_autocast(tmp_path):
    environment = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": 1, "ROWWISE_JIT": "off"}
    processes = [start(_train, rank, str(tmp_path), **environment) for rank in range(PROCESSES)]
    try:
        for process in processes:
            finish(process)
    finally:
        for process in processes:
            process.kill()
    for rank in range(PROCESSES):
        theirs, ours = json.loads((tmp_path / f"{rank}.json").read_text())
        assert ours[-1] < 0.5 * ours[0]
        np.testing.assert_allclose(ours, theirs, rtol=5e-3)
