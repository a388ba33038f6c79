"""Running a network on any number of frameworks of any size, in linear memory."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gnnx.core.agnn.blocks import EVERY_ROW, Block, blocks_of, runs_of
from gnnx.core.agnn.colours import compressed
from gnnx.core.agnn.edges import KINDS, edges_of, moved
from gnnx.core.agnn.fused import FusedLayers
from gnnx.core.agnn.layers import Layers
from gnnx.core.agnn.model import Network
from gnnx.core.arrays import Floats
from gnnx.core.data import Frameworks
from gnnx.core.errors import InputError
from gnnx.core.neighbourhoods import Edges
from gnnx.core.plugins import properties_of
from gnnx.core.threads import each, side_by_side

ATTACKS_PER_ARGUMENT = 64
"""So many attacks count as one argument, in the sizes below."""

BATCH = 1024
"""Arguments in a usual batch. More would miss the cache, and fewer wait for Python."""

BLOCK = 8192
"""Arguments that a step of a larger framework takes at a time."""

_MESSAGES_PER_ARGUMENT = 8
"""So many edges count as one argument, for an aggregator that builds their messages."""

_WORTH_SHARING = 4
"""Edges for each argument, above which the blocks would project a source too many times."""

_GPU_SCALE = 8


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
    usual = BATCH if network.start.is_cpu else BATCH * _GPU_SCALE
    count = max(1, round(sizes[-1] / usual))  # of equal size, with no small one left over
    batches = runs_of(sizes, (sizes[-1] + 1) / count)
    large = {batch for batch in batches if sizes[batch[1]] - sizes[batch[0]] > BLOCK}

    was_training, pure = network.training, properties_of(network).pure
    with torch.no_grad():
        layers = network.fastest_layers(bf16)

    def run(batch: tuple[int, int]) -> None:
        out = logits[:, offsets[batch[0]] : offsets[batch[1]]]
        if out.size:
            edges, colours = edges_of(frameworks.select(np.arange(*batch))), None
            if pure:
                edges, colours = compressed(edges, steps)
            found = _propagate(network, layers, edges, steps, len(out))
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
def _propagate(
    network: Network, layers: Layers | FusedLayers, edges: Edges, steps: int, kept: int
) -> Floats:
    """`[kept, nodes]`, the logits of the last few steps."""
    plugins, device = properties_of(network), network.start.device
    many = len(edges.index) > BLOCK * _MESSAGES_PER_ARGUMENT
    per_node = (
        _MESSAGES_PER_ARGUMENT if many and _builds_messages(network) else 2 * ATTACKS_PER_ARGUMENT
    )
    sizes = np.arange(edges.nodes + 1) + edges.offsets.numpy() // per_node
    runs = runs_of(sizes, BLOCK) if plugins.pure else []
    blocks, shared = [Block(slice(None), EVERY_ROW, moved(edges, device))], None
    if len(runs) > 1:
        shared = _shared_projection(network, layers, edges)
        blocks = blocks_of(edges, runs, plugins.reads_neighbour_size, device, apart=not shared)
    step = partial(shared.layers.step, projected=shared.rows) if shared else layers.step
    states, logits = (
        network.start.repeat(edges.nodes, 1),
        network.start.new_empty(kept, edges.nodes),
    )

    def advanced(row: int, edges: Edges, block: Block) -> Tensor:
        own = step(network.aggregate, edges, states[block.reads])
        if row >= 0:
            logits[row, block.nodes] = layers.read(own)
        return own

    @torch.no_grad()  # each thread has its own mode
    def update(row: int, updated: Tensor, block: Block) -> None:
        # A copy forgets what is derived from it, which over all blocks would take much memory.
        updated[block.nodes] = advanced(row, replace(block.edges), block)

    spare = torch.empty_like(states)
    for row in range(kept - steps, kept):
        if len(blocks) == 1:
            states = advanced(row, blocks[0].edges, blocks[0])
            continue
        if shared:
            each(partial(shared.renew, states), blocks)
        each(partial(update, row, spare), blocks)
        states, spare = spare, states
    return logits.float().cpu().numpy()


class _Projection(NamedTuple):
    """That of all the sources, for every block to read."""

    layers: FusedLayers
    rows: Tensor

    @torch.no_grad()
    def renew(self, states: Tensor, block: Block) -> None:
        self.rows[block.nodes] = self.layers.project(states[block.nodes])


def _shared_projection(
    network: Network, layers: Layers | FusedLayers, edges: Edges
) -> _Projection | None:
    if not isinstance(layers, FusedLayers) or len(edges.index) <= _WORTH_SHARING * edges.nodes:
        return None
    if _reads_sources(network, layers):  # each block might then transform all their states
        return None
    return _Projection(layers, network.start.new_empty(edges.nodes, len(network.start)))


def _reads_sources(network: Network, layers: FusedLayers) -> bool:
    """Whether their states matter beyond the projection, to a centre with two of each kind."""
    nodes = torch.arange(1 + 2 * KINDS)
    centre, source = nodes[:1], nodes[1:]
    edges = Edges(1, source * 0, source, source % KINDS, centre, torch.ones_like(nodes))
    one, other, projected = torch.rand(
        3, len(nodes), len(network.start), generator=torch.Generator()
    )
    other[centre] = one[centre]
    return not torch.equal(
        *(layers.step(network.aggregate, edges, x, projected) for x in (one, other))
    )


def _builds_messages(network: Network) -> bool:
    calls: list[None] = []
    ends, kinds = torch.tensor([[0, 1], [0, 1]], device=network.start.device)
    with network.layers.message.register_forward_hook(lambda *_: calls.append(None)):
        network(Edges(2, ends, 1 - ends, kinds), steps=1)
    return bool(calls)
