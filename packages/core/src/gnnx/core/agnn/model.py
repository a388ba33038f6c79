"""The argumentation network: message, aggregate, update and read out, step after step."""

import torch
from torch import Tensor, nn

from gnnx.core.agnn.fused import FusedLayers
from gnnx.core.agnn.layers import Layers
from gnnx.core.neighbourhoods import Edges
from gnnx.core.plugins import Context, build_aggregator


class Network(nn.Module):
    """Every argument starts from the same fixed random state, so only the attacks reach it."""

    start: Tensor

    def __init__(self, aggregator: str, width: int, context: Context) -> None:
        super().__init__()
        self.register_buffer("start", torch.empty(width).uniform_(-1, 1))
        self.aggregate = build_aggregator(aggregator, width, context)
        self.layers = Layers(width, self.aggregate.out_width)

    def forward(self, edges: Edges, steps: int, bf16: bool = False) -> Tensor:
        """`[steps, nodes]`, the logit of each argument's acceptance after each step."""
        layers = self.fastest_layers(bf16)
        states, logits = self.start.repeat(edges.nodes, 1), []
        with torch.autocast("cuda", torch.bfloat16, enabled=bf16 and self.start.is_cuda):
            for _ in range(steps):
                states = layers.step(self.aggregate, edges, states)
                logits.append(layers.read(states))
        return torch.stack(logits)

    def matrices(self) -> list[Tensor]:
        """The weights that Muon takes."""
        layers = self.layers
        return [
            layers.message.hidden.weight,
            layers.message.output.weight,
            layers.cell.weight_ih,
            layers.cell.weight_hh,
            layers.readout.hidden.weight,
        ]

    def fastest_layers(self, bf16: bool = False) -> Layers | FusedLayers:
        """The layers to use for one pass, forward and back, with the weights as they are now."""
        fused = self.start.is_cpu and self.start.dtype == torch.float32
        return FusedLayers(self.layers, bf16) if fused else self.layers
