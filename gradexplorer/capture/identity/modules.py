"""Names modules and their parameters, and knows how each came to be in its model."""

from __future__ import annotations

import re
import weakref
from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from types import CodeType
from typing import Any

from torch import Tensor, nn

from gradexplorer.capture.identity.shards import Shards
from gradexplorer.capture.identity.tensors import Tensors, grad_fn_of
from gradexplorer.capture.source.authors import author_of_class
from gradexplorer.capture.source.sites import EACH, Sites
from gradexplorer.capture.torch_api import internals
from gradexplorer.model.trace import Leaf, Owner, Site
from gradexplorer.operations.spelling import plain_name

_SLICE = re.compile(r"\[[^][]*:[^][]*\]$")
_FLAG = "requires_grad"
_CONTAINERS = (nn.Sequential, nn.ModuleList, nn.ModuleDict)
_LONGEST_DERIVATION = 8  # operations


@dataclass(slots=True)
class KnownModule:
    reference: weakref.ref[nn.Module]
    path: str
    owner: Owner
    placement: Any
    made_at: Site | None = None
    located: bool = False  # `made_at` has been looked for


class ModuleNames:
    def __init__(self, tensors: Tensors, shards: Shards, namespace: dict[str, Any]) -> None:
        self._tensors, self._leaves, self._shards = tensors, tensors.leaves, shards
        self._namespace = namespace
        self._known: dict[int, KnownModule] = {}
        self._born: dict[tuple[int, str], Leaf] = {}  # by their module's id and their name in it
        self._namesakes: dict[str, list[weakref.ref[nn.Module]]] = {}
        # These few numbers are held, since their model may be gone before the block ends.
        self._statistics: dict[str, dict[str, Tensor | None]] = {}

    def adopt_models(self, models: tuple[nn.Module, ...]) -> None:
        """One model keeps the names of `named_parameters`. Several are told apart by a prefix."""
        for index, model in enumerate(models):
            name = self._variable_of(model) or type(model).__name__
            taken = any(known.owner.name == name for known in self._known.values())
            name = f"{name}{index}" if taken else name
            self._adopt(model, name if len(models) > 1 else "", Owner(name), "")

    def name_from_namespace(self) -> None:
        """Name the leaves that no module call has, after the variables around the block."""
        for name, item in list(self._namespace.items()):
            if name.startswith("_"):
                continue
            if issubclass(type(item), Tensor):
                leaf, entry = self._leaves.find(item), self._tensors.entry(item)
                if leaf is not None:
                    leaf.name = leaf.name or name
                elif entry is not None:
                    entry.value.variable = entry.value.variable or name
            elif issubclass(type(item), nn.Module) and self.find(item) is None:
                for path, parameter in item.named_parameters():
                    leaf = self._leaves.find(parameter)
                    if leaf is not None and leaf.owner is None:
                        leaf.name = f"{name}.{path}"

    def variables(self) -> list[tuple[str, Tensor]]:
        """The tensors among the user's variables."""
        items = list(self._namespace.items())
        return [(k, item) for k, item in items if issubclass(type(item), Tensor) and k[:1] != "_"]

    def born(
        self, module: nn.Module, name: str, tensor: Tensor, site: Site | None, time: int
    ) -> None:
        """A parameter is being registered."""
        leaf = self._leaves.of(tensor)
        if leaf.owner is None and not leaf.module:
            leaf.site, leaf.time = site, time
            self._born[id(module), name] = leaf
            known = self.find(module)
            leaf.module = known.path if known is not None else type(module).__name__
            leaf.name = _join(leaf.module, name)
            if known is not None:
                leaf.owner, leaf.placement = known.owner, known.placement

    def sweep(self) -> None:
        self._known = {k: m for k, m in self._known.items() if m.reference() is not None}
        self._born.clear()

    def keep_only(self, owners: Container[Owner | None]) -> None:
        """The other models are introduced anew if they run again."""
        self._known = {key: known for key, known in self._known.items() if known.owner in owners}
        self._statistics = {
            known.path or known.owner.name: internals.buffers_of(module)
            for known in self._known.values()
            if (module := known.reference()) is not None and _has_statistics(module)
        }
        self._namesakes.clear()

    def find(self, module: nn.Module) -> KnownModule | None:
        known = self._known.get(id(module))
        return known if known is not None and known.reference() is module else None

    def buffers(self) -> dict[str, Tensor]:
        """By their whole names."""
        modules = ((known, known.reference()) for known in self._known.values())
        tables = {
            k.path or k.owner.name: internals.buffers_of(m) for k, m in modules if m is not None
        }
        return {
            _join(path, name): buffer
            for path, table in (tables | self._statistics).items()
            for name, buffer in table.items()
            if buffer is not None
        }

    def running_statistics(self) -> dict[str, list[str]]:
        """For each layer that has any, their whole names."""
        return {
            layer: [_join(layer, name) for name, buffer in table.items() if buffer is not None]
            for layer, table in self._statistics.items()
        }

    def forget_statistics(self) -> None:
        self._statistics.clear()

    def introduce(self, module: nn.Module, callee: str, inside: nn.Module | None) -> KnownModule:
        """Name a module that is called for the first time, perhaps inside another."""
        name = plain_name(_SLICE.sub("", callee))  # `net[:3]` keeps the keys of `net`
        name = name if name not in ("", "self") else type(module).__name__
        parent = None if inside is None else self.find(inside)
        if inside is None or parent is None:
            name = self._variable_of(module) or (
                name if _SLICE.search(callee) else self._distinct(name, module)
            )
            self._adopt(module, name, Owner(name), "")
        else:
            self._adopt(inside, parent.path, parent.owner, parent.placement)
            if self.find(module) is None:
                path = self._distinct(_join(parent.path, name), module)
                self._adopt(module, path, Owner(name), "stray")
        return self._known[id(module)]

    def locate(self, root: nn.Module, called_at: Site, sites: Sites) -> None:
        """Look up the line that configures each of torch's layers in a model."""
        # Each with the constructor or the file, and the variable, of the statement that makes it,
        # and the line of the torch layer that it is a part of.
        queue: list[tuple[nn.Module, Site | CodeType, str, Site | None]] = []
        queue.append((root, called_at, self._known[id(root)].path, None))
        made: Counter[object] = Counter()
        for module, near, variable, whole in queue:
            known, kind = self.find(module), type(module)
            author = author_of_class(kind.__module__)
            if known is None or known.located or author == "library":
                continue
            known.located, children = True, internals.children_of(module)
            is_wrapper = kind.__name__ in internals.WRAPPED_AS
            if author == "torch" and not (is_wrapper or isinstance(module, _CONTAINERS)):
                key = near, variable, kind.__name__
                leaves = map(self._leaves.find, module.parameters())
                found = next((leaf.site for leaf in leaves if leaf and leaf.site), None)
                if children or not whole:
                    found = found or sites.where_made(*key, made[key], by_name=whole is not None)
                known.made_at = whole = found or whole
                made[key] += 1
            code = getattr(kind.__init__, "__code__", None) if author == "user" else None
            for name, child in children.items():
                if child is not None:
                    queue.append(
                        (child, code, f"self.{name}", None)
                        if code
                        else (child, near, variable, whole)
                    )

    def false_thaws(self) -> Iterator[tuple[Leaf, str]]:
        """Frozen parameters, each with an attribute that only looks like `requires_grad=True`."""
        for known in list(self._known.values()):
            module = known.reference()
            if module is not None and vars(module).get(_FLAG) is True:
                own = [self._leaves.find(p) for p in module.parameters() if not p.requires_grad]
                yield from ((leaf, _FLAG) for leaf in own if leaf is not None)
        for tensor, leaf in self._leaves.alive():
            given = () if tensor.requires_grad else vars(tensor).items()
            names = [name for name, value in given if value is True]
            yield from ((leaf, name) for name in names and get_close_matches(_FLAG, names, 1, 0.8))

    def _distinct(self, name: str, module: nn.Module) -> str:
        """Layers that a loop goes through get their places. Other namesakes are numbered."""
        alive = [other for other in self._namesakes.get(name, ()) if other() is not None]
        self._namesakes[name] = [*alive, weakref.ref(module)]
        if EACH in name:
            return name.replace(EACH, f"[{len(alive)}]")
        return f"{name} ({len(alive) + 1})" if alive else name

    def _variable_of(self, module: nn.Module) -> str:
        names = (name for name, item in list(self._namespace.items()) if item is module)
        return next((name for name in names if not name.startswith("_")), "")

    def _adopt(self, root: nn.Module, path: str, owner: Owner, placement: Any) -> None:
        """Depth first, so that what is shared has the name that `named_parameters` gives it."""
        pending, seen, named = [(root, path, placement)], set(), set()
        while pending:
            module, path, placement = pending.pop()
            if id(module) in seen:
                continue
            seen.add(id(module))
            if placement != "stray":
                placement = _placement_within(module, placement)
            self._known[id(module)] = KnownModule(weakref.ref(module), path, owner, placement)
            for name, parameter in internals.parameters_of(module).items():
                if parameter is None or not parameter.is_leaf:  # functional_call swaps some in
                    continue
                leaf = self._leaves.of(parameter)
                if leaf not in named:  # tied weights keep their first name
                    named.add(leaf)
                    leaf.name, leaf.module = _join(path, name), path
                    leaf.owner, leaf.placement = owner, placement
                if internals.local_shard(parameter) is not None:
                    self._shards.add(module, name, leaf)
                    if whole := self._born.pop((id(module), name), None):
                        leaf.site, leaf.time = whole.site, whole.time
            self._adopt_derived(module, path, owner)
            if _has_statistics(module):
                self._statistics[path or owner.name] = internals.buffers_of(module)
            wrapped = internals.WRAPPED_AS.get(type(module).__name__)
            for name, child in reversed(internals.children_of(module).items()):
                if child is not None:
                    inner = path if name == wrapped else _join(path, name)
                    pending.append((child, inner, placement))

    def _adopt_derived(self, module: nn.Module, path: str, owner: Owner) -> None:
        """`self.w = nn.Parameter(...).to(device)` registers nothing, yet makes a parameter.

        Nor is a plain tensor that requires grad registered.
        """
        for name, item in vars(module).items():
            if type(item) is not Tensor or not item.requires_grad:
                continue
            source = item if item.is_leaf else _only_parameter_behind(item)
            leaf = None if source is None else self._leaves.of(source)
            if leaf is not None and leaf.owner is None and not leaf.module:
                leaf.name, leaf.module, leaf.owner = _join(path, name), path, owner
                leaf.placement = "attribute" if source is item else "derived"


def _has_statistics(module: nn.Module) -> bool:
    return bool(vars(module).get("track_running_stats"))


def _only_parameter_behind(tensor: Tensor) -> Tensor | None:
    node = grad_fn_of(tensor)
    for _ in range(_LONGEST_DERIVATION):
        following = [each for each, _ in node.next_functions if each] if node else []
        if len(following) != 1:
            break
        node = following[0]
    source = getattr(node, "variable", None)
    return source if isinstance(source, nn.Parameter) else None


def _placement_within(module: nn.Module, outer: Any) -> Any:
    author = author_of_class(type(module).__module__)
    if author != "torch":
        return "library" if author == "library" else "" if outer == "library" else outer
    if outer != "library" and isinstance(module, nn.ModuleDict | nn.ModuleList):
        return "dict" if isinstance(module, nn.ModuleDict) else "list"
    return outer


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name
