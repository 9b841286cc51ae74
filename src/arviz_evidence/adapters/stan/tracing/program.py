"""Running a program's blocks in order."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from arviz_evidence.adapters.stan.tracing.expressions import UNTRACEABLE
from arviz_evidence.adapters.stan.tracing.parameters import (
    ELEMENTWISE,
    ORDERED,
    Parameter,
    implied_range,
)
from arviz_evidence.adapters.stan.tracing.statements import Increment, Interpreter
from arviz_evidence.adapters.stan.tracing.symbols import (
    Node,
    Scalar,
    Value,
    container,
    datum,
    elementwise,
    flatten,
    from_numbers,
    varies,
)
from arviz_evidence.adapters.stan.tracing.syntax import Tree, called_name, tagged, walk
from arviz_evidence.errors import EvidenceError
from arviz_evidence.target import require_supported_size

#: Gives the shape of a parameter whose declared size cannot be worked out.
ShapeLookup = Callable[[str], tuple[int, ...]]


@dataclass(frozen=True)
class Trace:
    """What a program does with one set of data.

    Attributes
    ----------
    data
        The variables of the data and transformed data blocks.
    margins
        For each constrained transformed parameter, values that Stan requires not to be negative.
    """

    data: Mapping[str, Value]
    parameters: Sequence[Parameter]
    increments: Sequence[Increment]
    margins: Mapping[str, Sequence[Scalar]]


def trace_program(
    blocks: Mapping[str, tuple[Tree, ...]], data: Mapping[str, Any], shape_of: ShapeLookup
) -> Trace:
    """Run every block that bears on the density."""
    interpreter = Interpreter(blocks["functionblock"])
    with np.errstate(all="ignore"):
        for name, fields in _declarations(blocks["datablock"]):
            interpreter.variables[name] = _load(name, interpreter.shape(fields["decl_type"]), data)
        _transform_data(interpreter, blocks["transformeddatablock"])
        known = dict(interpreter.variables)
        parameters = [
            _declare(interpreter, name, fields, shape_of)
            for name, fields in _declarations(blocks["parametersblock"])
        ]
        require_supported_size(sum(parameter.n_free for parameter in parameters))
        interpreter.run(blocks["transformedparametersblock"])
        margins = {
            name: _margins(interpreter, name, fields["transformation"])
            for name, fields in _declarations(blocks["transformedparametersblock"])
        }
        interpreter.run(blocks["modelblock"])
    return Trace(known, parameters, interpreter.increments, margins)


def _declarations(block: Sequence[Tree]) -> Iterator[tuple[str, dict[str, Any]]]:
    for fields in (tree.fields for tree in block if tree.kind == "VarDecl"):
        for variable in fields["variables"]:
            yield dict(variable)["identifier"], fields


def _load(name: str, shape: tuple[int, ...] | None, data: Mapping[str, Any]) -> Value:
    if shape is None:
        return Node(name)
    if math.prod(shape) == 0:
        return container([], shape)
    if name not in data:
        raise EvidenceError(f"The data lack '{name}'. Pass the data that the fit was made with.")
    try:
        numbers = np.array(data[name], dtype=float)
    except (TypeError, ValueError) as error:
        raise EvidenceError(f"'{name}' in the data is not an array of numbers.") from error
    if numbers.shape != shape:
        raise EvidenceError(
            f"'{name}' in the data has shape {numbers.shape}, but the program declares {shape}."
        )
    return from_numbers(numbers, frozenset([name]))


def _transform_data(interpreter: Interpreter, block: tuple[Tree, ...]) -> None:
    for name in filter(None, map(called_name, walk(block))):
        if name.endswith("_rng"):
            raise EvidenceError(
                f"The transformed data block calls {name}, so the data behind the fit cannot be "
                "made again. Draw those values in Python, and pass them as data."
            )
    interpreter.run(block)
    interpreter.increments.clear()
    # Numbers written here are data as much as those that are passed in.
    for name, _ in _declarations(block):
        value, source = interpreter.variables[name], frozenset([name])
        marked = [datum(x, source) if type(x) is float else x for x in flatten(value)]
        interpreter.variables[name] = container(marked, np.shape(value))


def _declare(
    interpreter: Interpreter, name: str, fields: dict[str, Any], shape_of: ShapeLookup
) -> Parameter:
    declared, transformation = fields["decl_type"], fields["transformation"]
    inner = declared
    while inner[0] == "SArray":
        inner = inner[1]
    if tagged(inner)[0] not in ("SReal", "SVector", "SRowVector", "SMatrix"):
        raise EvidenceError(
            f"'{name}' is a tuple or is complex, and such parameters are not supported. Declare "
            "its real parts as parameters, and put them together in transformed parameters."
        )
    shape = interpreter.shape(declared)
    shape = shape_of(name) if shape is None else shape
    size = math.prod(shape)
    if size and tagged(transformation)[0] in ELEMENTWISE:
        require_supported_size(size)  # Before a node is made for each element.
    bounds = _bounds(interpreter, transformation)
    parameter = Parameter.declare(name, tagged(transformation)[0], inner, shape, *bounds)
    interpreter.variables[name] = parameter.elements[()]
    return parameter


def _bounds(interpreter: Interpreter, transformation: Any) -> tuple[Value, Value]:
    constraint, *operands = tagged(transformation)
    low, high = implied_range(constraint)
    if constraint in ("Lower", "LowerUpper"):
        low = _bound(interpreter, operands[0])
    if constraint in ("Upper", "LowerUpper"):
        high = _bound(interpreter, operands[-1])
    return low, high


def _bound(interpreter: Interpreter, tree: Tree) -> Value:
    try:
        return interpreter.evaluate(tree)
    except UNTRACEABLE:
        return interpreter.opaque(tree)


def _margins(interpreter: Interpreter, name: str, transformation: Any) -> list[Scalar]:
    value, margins = interpreter.variables[name], []
    if tagged(transformation)[0] in ("UnitVector", "CholeskyCorr", "Correlation"):
        return []  # These come from functions that make them so, and that are not traced.
    low, high = _bounds(interpreter, transformation)
    for larger, smaller, limit in ((value, low, low), (high, value, high)):
        if not (isinstance(limit, float) and math.isinf(limit)):
            pair = np.broadcast_arrays(*(np.asarray(x, dtype=object) for x in (larger, smaller)))
            margins += flatten(elementwise("subtract", *pair))
    if tagged(transformation)[0] in ORDERED and isinstance(value, np.ndarray):
        margins += flatten(elementwise("subtract", value[..., 1:], value[..., :-1]))
    return [margin for margin in margins if varies(margin)]
