"""Damage that leaves an ONNX file a well-formed protocol buffer."""

from contextlib import suppress

import numpy as np
import onnx
from damage import REALS, WORDS, other_array, other_integer, repeats
from onnx import helper, numpy_helper

from bitspike._onnx.operators import OPERATORS

# These are only ever worked out on constants.
CONSTANT_OPERATORS = ["Constant", "ConstantOfShape", "Expand", "Gather", "Range", "Slice", "Tile"]


def damage_onnx(dice, model):
    for _ in repeats(dice):
        damage = dice.choice([_damage_field] * 3 + [_damage_node] * 3 + [_damage_tensor])
        # Earlier damage can leave nothing to choose from, or a tensor that cannot be read.
        with suppress(ValueError, TypeError, IndexError, KeyError, OSError):
            damage(dice, model)


def _messages(message):
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for each in value if hasattr(value, "extend") else [value]:
                yield from _messages(each)


def _value_names(model):
    computed = [name for node in model.graph.node for name in node.output]
    return computed + [each.name for each in (*model.graph.initializer, *model.graph.input)]


def _other_scalar(dice, value, model):
    if isinstance(value, int):
        return other_integer(dice, value)
    if isinstance(value, float):
        return dice.choice(REALS)
    if isinstance(value, str):
        return dice.choice(_value_names(model) + WORDS)
    words = [b"SAME_UPPER", b"SAME_LOWER", b"VALID", b"reflect", b"edge", b"wrap", b"\xff"]
    return dice.choice([*words, value[:-1], value * 2])


def _damage_field(dice, model):
    """Any field of any message, whether it was set or not."""
    message = dice.choice(list(_messages(model)))
    present = [field for field, _ in message.ListFields()]
    field = dice.choice(present if dice.random() < 0.8 else list(message.DESCRIPTOR.fields))
    value = getattr(message, field.name)
    if dice.random() < 0.15:
        message.ClearField(field.name)
    elif not hasattr(value, "extend"):
        if field.message_type:
            value.SetInParent()
        else:
            setattr(message, field.name, _other_scalar(dice, value, model))
    elif not value:
        value.add() if field.message_type else value.append(dice.choice([1, "a", b"a"]))
    else:
        at, how = dice.randrange(len(value)), dice.randrange(4)
        if how == 0:
            del value[at]
        elif how == 1 or field.message_type:
            value.insert(dice.randrange(len(value)), value[at])
        else:
            value[at] = _other_scalar(dice, value[at], model)


def _damage_node(dice, model):
    node, how = dice.choice(model.graph.node), dice.randrange(6)
    if how == 0:
        node.op_type = dice.choice([*OPERATORS, *CONSTANT_OPERATORS])
    elif how == 1:
        node.input[dice.randrange(len(node.input))] = dice.choice(_value_names(model))
    elif how == 2:
        model.opset_import[0].version = dice.randrange(1, 30)
    elif how == 3:
        _compute_constant(dice, model)
    else:
        known = onnx.defs.get_schema(node.op_type).attributes if onnx.defs.has(node.op_type) else {}
        name = dice.choice(sorted(known))
        number = other_integer(dice, dice.randrange(3))
        numbers = [dice.choice([0, 1, 1, 2, number]) for _ in range(dice.choice([1, 2, 2, 3, 4]))]
        value = dice.choice([number, number, numbers, numbers, dice.choice(REALS), "SAME_UPPER"])
        others = [each for each in node.attribute if each.name != name]
        node.ClearField("attribute")
        node.attribute.extend([*others, helper.make_attribute(name, value)])


def _compute_constant(dice, model):
    """Puts an operator between a stored tensor and its readers."""
    tensors = model.graph.initializer
    tensor = dice.choice(tensors)
    result, tensor.name = tensor.name, f"{tensor.name} before"
    numbers = other_array(dice, [dice.randrange(4) for _ in range(dice.randrange(1, 4))])
    tensors.append(numpy_helper.from_array(numbers, f"{result} numbers"))
    operands = [dice.choice([tensor.name, tensors[-1].name]) for _ in range(dice.randrange(1, 4))]
    operator = dice.choice(dice.choice([list(OPERATORS), CONSTANT_OPERATORS]))
    model.graph.node.insert(0, helper.make_node(operator, operands, [result]))


def _damage_tensor(dice, model):
    tensor = dice.choice([each for each in _messages(model) if isinstance(each, onnx.TensorProto)])
    array = other_array(dice, numpy_helper.to_array(tensor))
    tensor.CopyFrom(numpy_helper.from_array(np.asarray(array), tensor.name))
