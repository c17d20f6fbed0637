import copy

import torch
from torch import nn

from modules.soap import SOAP


def descend(network, optimizer, x, y, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        (loss := (network(x) - y).square().mean()).backward()
        optimizer.step()
    return loss.item()


def test_it_fits_faint_directions_that_adam_does_not_reach():
    faint = torch.randn(256, 16)
    x = (faint * torch.logspace(0, -1.5, 16)) @ torch.linalg.qr(torch.randn(16, 16)).Q
    y, errors = faint[:, -4:] / 30, []
    for make in (torch.optim.Adam, SOAP):
        torch.manual_seed(0)
        network = nn.Linear(16, 4)
        errors.append(descend(network, make(network.parameters(), 1e-2), x, y, 200))
    assert errors[1] < errors[0] / 4


def test_it_resumes_from_its_state_and_bears_wide_dead_and_frozen_layers():
    network = nn.Sequential(nn.Conv2d(2, 3, 2), nn.Flatten(), nn.Linear(588, 2), nn.Linear(2, 1))
    network[3].weight.detach().zero_()  # so that the first gradients before it are zero
    network[0].bias.requires_grad_(False)
    x, y = torch.randn(8, 2, 15, 15), torch.randn(8, 1)
    optimizer = SOAP(network.parameters(), 1e-2)
    first = descend(network, optimizer, x, y, 10)
    twin = copy.deepcopy(network)
    resumed = SOAP(twin.parameters(), 1e-2)
    resumed.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    assert descend(network, optimizer, x, y, 25) == descend(twin, resumed, x, y, 25) < first / 2
