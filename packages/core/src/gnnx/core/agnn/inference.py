"""Running a network on any number of frameworks of any size, in linear memory."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch

from gnnx.core.agnn.blocks import Block, blocks_of, runs_of
from gnnx.core.agnn.colours import compressed
from gnnx.core.agnn.edges import edges_of, moved
from gnnx.core.agnn.model import Network
from gnnx.core.agnn.threads import Map, in_order, side_by_side
from gnnx.core.arrays import Floats
from gnnx.core.data import Frameworks
from gnnx.core.errors import InputError
from gnnx.core.neighbourhoods import Edges
from gnnx.core.plugins import properties_of

ATTACKS_PER_ARGUMENT = 64
"""So many attacks count as one argument, in the sizes below."""

BATCH = 512
"""Arguments whose step stays in the cache."""

BLOCK = 8192
"""Arguments that a step of a larger framework takes at a time."""

_MESSAGES_PER_ARGUMENT = 8
"""So many edges count as one argument, for an aggregator that builds their messages."""

_GPU_SCALE = 16


def infer(
    network: Network,
    frameworks: Frameworks,
    steps: int,
    *,
    every_step: bool = False,
    threads: int = 1,
    bf16: bool = False,
) -> Floats:
    """Logits of `[arguments]`, or `[steps, arguments]`. A positive one means accepted."""
    if steps < 1:
        raise InputError(f"steps={steps}: the network needs at least one.")
    offsets = frameworks.argument_offsets
    logits = np.empty((steps if every_step else 1, offsets[-1]), np.float32)
    sizes = offsets + frameworks.attack_offsets // ATTACKS_PER_ARGUMENT
    batches = runs_of(sizes, BATCH if network.start.is_cpu else BATCH * _GPU_SCALE)
    large = {batch for batch in batches if sizes[batch[1]] - sizes[batch[0]] > BLOCK}

    was_training, pure = network.training, properties_of(network).pure

    def run(batch: tuple[int, int], each: Map = in_order) -> None:
        out = logits[:, offsets[batch[0]] : offsets[batch[1]]]
        if out.size:
            edges, colours = edges_of(frameworks.select(np.arange(*batch))), None
            if pure:
                edges, colours = compressed(edges, steps)
            found = _propagate(network, edges, steps, len(out), each, bf16)
            out[:] = found if colours is None else found[:, colours]

    network.eval()
    try:
        with side_by_side(threads if pure and network.start.is_cpu else 1) as each:
            each(run, [batch for batch in batches if batch not in large])
            for batch in large:
                run(batch, each)
    finally:
        network.train(was_training)
    return logits if every_step else logits[0]


@torch.no_grad()
def _propagate(
    network: Network, edges: Edges, steps: int, kept: int, each: Map, bf16: bool
) -> Floats:
    """`[kept, nodes]`, the logits of the last few steps."""
    layers, device = network.fastest_layers(bf16), network.start.device
    plugins = properties_of(network)
    many = len(edges.index) > BLOCK * _MESSAGES_PER_ARGUMENT
    per_node = (
        _MESSAGES_PER_ARGUMENT if many and _builds_messages(network) else 2 * ATTACKS_PER_ARGUMENT
    )
    sizes = np.arange(edges.nodes + 1) + edges.offsets.numpy() // per_node
    runs = runs_of(sizes, BLOCK) if plugins.pure else []
    blocks = [Block(slice(None), slice(None), moved(edges, device))]
    if len(runs) > 1:
        blocks = blocks_of(edges, runs, plugins.reads_neighbour_size, device)
    states, logits = (
        network.start.repeat(edges.nodes, 1),
        network.start.new_empty(kept, edges.nodes),
    )
    updated = torch.empty_like(states)

    @torch.no_grad()  # each thread has its own mode
    def update(row: int, block: Block) -> None:
        # A copy forgets what is derived from it, which over all blocks would take much memory.
        part = replace(block.edges) if len(blocks) > 1 else block.edges
        own = layers.step(network.aggregate, part, states[block.reads])
        updated[block.nodes] = own
        if row >= 0:
            logits[row, block.nodes] = layers.read(own)

    for row in range(kept - steps, kept):
        each(partial(update, row), blocks)
        states, updated = updated, states
    return logits.float().cpu().numpy()


def _builds_messages(network: Network) -> bool:
    calls: list[None] = []
    ends, kinds = torch.tensor([[0, 1], [0, 1]], device=network.start.device)
    with network.layers.message.register_forward_hook(lambda *_: calls.append(None)):
        network(Edges(2, ends, 1 - ends, kinds), steps=1)
    return bool(calls)
