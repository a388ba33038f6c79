"""Running a network on any number of frameworks of any size, in linear memory."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch

from gnnx.core.agnn.blocks import EVERY_ROW, Block, blocks_of, runs_of
from gnnx.core.agnn.colours import compressed
from gnnx.core.agnn.edges import edges_of, moved
from gnnx.core.agnn.fused import FusedLayers
from gnnx.core.agnn.model import Network
from gnnx.core.arrays import Floats
from gnnx.core.data import Frameworks
from gnnx.core.errors import InputError
from gnnx.core.neighbourhoods import Edges
from gnnx.core.plugins import properties_of
from gnnx.core.threads import each, side_by_side

ATTACKS_PER_ARGUMENT = 64
"""So many attacks count as one argument, in the sizes below."""

BATCH = 512
"""Arguments whose step stays in the cache."""

BLOCK = 8192
"""Arguments that a step of a larger framework takes at a time."""

_MESSAGES_PER_ARGUMENT = 8
"""So many edges count as one argument, for an aggregator that builds their messages."""

_WORTH_SHARING = 4
"""Edges for each argument, above which the blocks would project a source too many times."""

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

    def run(batch: tuple[int, int]) -> None:
        out = logits[:, offsets[batch[0]] : offsets[batch[1]]]
        if out.size:
            edges, colours = edges_of(frameworks.select(np.arange(*batch))), None
            if pure:
                edges, colours = compressed(edges, steps)
            found = _propagate(network, edges, steps, len(out), bf16)
            out[:] = found if colours is None else found[:, colours]

    network.eval()
    try:
        with side_by_side(threads if pure and network.start.is_cpu else 1):
            each(run, [batch for batch in batches if batch not in large])
            for batch in large:
                run(batch)
    finally:
        network.train(was_training)
    return logits if every_step else logits[0]


@torch.no_grad()
def _propagate(network: Network, edges: Edges, steps: int, kept: int, bf16: bool) -> Floats:
    """`[kept, nodes]`, the logits of the last few steps."""
    layers, device = network.fastest_layers(bf16), network.start.device
    plugins = properties_of(network)
    many = len(edges.index) > BLOCK * _MESSAGES_PER_ARGUMENT
    per_node = (
        _MESSAGES_PER_ARGUMENT if many and _builds_messages(network) else 2 * ATTACKS_PER_ARGUMENT
    )
    sizes = np.arange(edges.nodes + 1) + edges.offsets.numpy() // per_node
    runs = runs_of(sizes, BLOCK) if plugins.pure else []
    blocks, step, shared = [Block(slice(None), EVERY_ROW, moved(edges, device))], layers.step, None
    if len(runs) > 1:
        dense = len(edges.index) > _WORTH_SHARING * edges.nodes
        if dense and isinstance(layers, FusedLayers) and not _reads_states(network, layers):
            shared = network.start.new_empty(edges.nodes, len(network.start))
            step = partial(layers.step, projected=shared)
        blocks = blocks_of(edges, runs, plugins.reads_neighbour_size, device, apart=shared is None)
    states, logits = (
        network.start.repeat(edges.nodes, 1),
        network.start.new_empty(kept, edges.nodes),
    )
    updated = torch.empty_like(states)

    @torch.no_grad()  # each thread has its own mode
    def project(block: Block) -> None:
        assert isinstance(layers, FusedLayers)
        assert shared is not None
        shared[block.nodes] = layers.project(states[block.nodes])

    @torch.no_grad()
    def update(row: int, block: Block) -> None:
        # A copy forgets what is derived from it, which over all blocks would take much memory.
        part = replace(block.edges) if len(blocks) > 1 else block.edges
        own = step(network.aggregate, part, states[block.reads])
        updated[block.nodes] = own
        if row >= 0:
            logits[row, block.nodes] = layers.read(own)

    for row in range(kept - steps, kept):
        each(project, [] if shared is None else blocks)
        each(partial(update, row), blocks)
        states, updated = updated, states
    return logits.float().cpu().numpy()


def _reads_states(network: Network, layers: FusedLayers) -> bool:
    """Those of the sources, beyond their projection. Each block might then transform them all."""
    states = torch.stack([network.start, network.start * torch.nan])
    first = torch.zeros(1, dtype=torch.long)
    edges = Edges(1, first, first + 1, first, centre=first, source_size=first.new_ones(2))
    return bool(
        layers.step(network.aggregate, edges, states, torch.zeros_like(states)).isnan().any()
    )


def _builds_messages(network: Network) -> bool:
    calls: list[None] = []
    ends, kinds = torch.tensor([[0, 1], [0, 1]], device=network.start.device)
    with network.layers.message.register_forward_hook(lambda *_: calls.append(None)):
        network(Edges(2, ends, 1 - ends, kinds), steps=1)
    return bool(calls)
