"""The masking and the decoder of a masked autoencoder over several sensors."""

import torch
from torch import Tensor, nn

from modules.nn.multisensory import TransformerEncoder
from modules.nn.transformer import transformer


def vision_tokens(encoder: TransformerEncoder) -> Tensor:
    """Which of the sensors' tokens are a camera's, `(N,)`."""
    schema = encoder.schema
    return torch.tensor([schema[name].kind == "image" for name in encoder.token_streams(schema)])


def choose_visible(batch: int, is_vision: Tensor, mask_ratio: float) -> Tensor:
    """The tokens that each sample keeps, `(B, kept)`. Vision is never hidden entirely."""
    kept = max(1, round(len(is_vision) * (1 - mask_ratio)))
    rank, anchor = torch.rand(2, batch, len(is_vision), device=is_vision.device)
    return rank.scatter(1, (anchor + is_vision).argmax(1, keepdim=True), 2.0).topk(kept).indices


class Decoder(nn.Module):
    """Predicts every sensor from the visible tokens and, if `actions` is not 0, the action."""

    def __init__(self, encoder: TransformerEncoder, depth: int, actions: int) -> None:
        super().__init__()
        width = encoder.width
        self._stems = encoder.stem
        self.mask = nn.Parameter(torch.zeros(width))
        self.action = nn.Linear(actions, width) if actions else None
        self.blocks = transformer(width, depth, encoder.heads, encoder.mlp_ratio)
        # All tokens of an image share one head, and each predicts its own patch.
        self.heads = nn.ModuleList(nn.Linear(width, s.patch_size) for s in self._stems.values())

    def forward(
        self, latent: Tensor, visible: Tensor, positions: Tensor, action: Tensor | None
    ) -> dict[str, Tensor]:
        """From `latent (B, kept, D)` at `visible (B, kept)` among `positions (N, D)`.

        A latent token beyond those, the CLS, is attended to but predicts nothing.
        """
        latent, extra = latent.tensor_split([visible.shape[1]], dim=1)
        x = self.mask.expand(len(latent), *positions.shape)
        x = x.scatter(1, visible[..., None].expand_as(latent), latent.to(x.dtype)) + positions
        if self.action is not None:
            x = x + self.action(action)[:, None]
        x = self.blocks(torch.cat([x, extra], dim=1))[:, : len(positions)]
        groups = x.split([stem.tokens for stem in self._stems.values()], dim=1)
        return {
            name: stem.assemble(head(tokens))
            for (name, stem), head, tokens in zip(
                self._stems.items(), self.heads, groups, strict=True
            )
        }
