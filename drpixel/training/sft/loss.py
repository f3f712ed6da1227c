"""The weighted loss of one sequence, on the student with its LoRA adapter."""

import torch
from peft import LoraConfig, get_peft_model
from peft.tuners.lora import LoraLayer
from torch.utils.checkpoint import checkpoint

from drpixel.config.training import TrainSettings
from drpixel.models.chat.forward_pass import VisionLanguageModel
from drpixel.training.cpu_kernels import Dropout
from drpixel.training.token_sequences import Weighted

_LOGITS = 1 << 26  # values at a time: a long trajectory's logits would outweigh the model


class LoraModel(torch.nn.Module):
    def __init__(self, network: VisionLanguageModel, settings: TrainSettings) -> None:
        super().__init__()
        self.network, model = network, network.model
        self.decoder = model.get_decoder()
        prefix = next(name for name, module in model.named_modules() if module is self.decoder)
        linear = {name.rpartition(".")[2] for name, one in self.decoder.named_modules() if type(one) is torch.nn.Linear}
        targets = rf"{prefix}\..*\.({'|'.join(sorted(linear))})"
        torch.manual_seed(settings.seed)
        lora = LoraConfig(
            r=settings.rank, lora_alpha=settings.alpha, lora_dropout=settings.dropout, target_modules=targets
        )
        self.peft = get_peft_model(model, lora)
        self.adapter = {name: value for name, value in model.named_parameters() if value.requires_grad}
        for module in list(self.decoder.modules()):
            if isinstance(module, LoraLayer):
                if network.device == "cpu" and settings.dropout:
                    module.lora_dropout["default"] = Dropout(settings.dropout)
                module.cast_input_dtype_enabled = False  # autocast narrows the adapter, in place of widening the input
        if settings.recompute:
            enable = getattr(self.decoder, "activation_checkpointing_enable", None)  # not in the version that vLLM pins
            (enable or self.decoder.gradient_checkpointing_enable)({"use_reentrant": False})
        self.decoder.train()

    def forward(self, sequence: Weighted) -> torch.Tensor:
        """The sum over tokens of weight x cross-entropy."""
        network, prompt = self.network, sequence.prompt
        ids = torch.tensor(prompt.ids, device=network.device)
        weights = torch.tensor(sequence.weights, device=network.device)
        inputs = {"position_ids": network.positions(prompt), "mm_encoder_outputs": network.seen(prompt.images)}
        dtype = network.model.get_input_embeddings().weight.dtype
        with torch.autocast(ids.device.type, dtype, enabled=dtype != torch.float32):
            hidden = network.model.model(input_ids=ids[None], use_cache=False, **inputs).last_hidden_state[0]
        head = network.model.get_output_embeddings()

        def loss_at(targets: torch.Tensor) -> torch.Tensor:
            logits = head(hidden[targets - 1].to(dtype)).float()  # [target, vocabulary]
            return torch.nn.functional.cross_entropy(logits, ids[targets], reduction="none") @ weights[targets]

        *full, last = weights.nonzero()[:, 0].split(max(1, _LOGITS // head.out_features))
        return sum((checkpoint(loss_at, targets, use_reentrant=False) for targets in full), loss_at(last))

    def shard(self) -> None:
        """Spreads the frozen layers over the workers. All else stays whole on each, so nothing else changes."""
        from torch.distributed.device_mesh import init_device_mesh
        from torch.distributed.fsdp import fully_shard

        device = torch.device(self.network.device)
        mesh = init_device_mesh(device.type, (torch.distributed.get_world_size(),))
        layers = set(self.decoder.layers.parameters()) - set(self.adapter.values())
        whole = set(self.parameters()) - layers
        for parameter in whole:
            parameter.data = parameter.data.to(device)
        for module in (*self.decoder.layers, self):
            fully_shard(module, mesh=mesh, ignored_params=whole)
        self.to(device)
