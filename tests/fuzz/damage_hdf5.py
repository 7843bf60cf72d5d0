"""Damage that leaves an HDF5 file well formed, and so gets past its checksums."""

from contextlib import suppress

import h5py
import numpy as np
from damage import INTEGERS, WORDS, other_array, repeats


def damage_hdf5(dice, path, words=()):
    """``words`` are those that mean something to the reader."""
    with h5py.File(path, "r+") as file:
        for _ in repeats(dice):
            members = [file]
            file.visititems(lambda _, member, members=members: members.append(member))
            attributes = [(member, name) for member in members for name in member.attrs]
            known = [*words, *WORDS, *(member.name.rpartition("/")[2] for member in members)]
            # Some changes make no sense, even to h5py.
            with suppress(ValueError, TypeError, OSError, KeyError, RuntimeError, OverflowError):
                if attributes and dice.random() < 0.6:
                    _damage_attribute(dice, *dice.choice(attributes), members, known)
                elif len(members) > 1:
                    _damage_member(dice, dice.choice(members[1:]), members, known)


def _other_value(dice, value, words):
    is_word = isinstance(value, bytes | str)
    if dice.random() < (0.8 if is_word else 0.03):
        word = dice.choice(words)
        return dice.choice([np.bytes_(word.encode())] * 6 + [word, np.bytes_(b"\xff\xfe")])
    if dice.random() < 0.05:
        return dice.choice([h5py.Empty("f4"), np.zeros(2, "i4,f4"), np.zeros((0, 2)), [b"a", b"b"]])
    if np.asarray(value).dtype.kind == "O" and np.size(value) and dice.random() < 0.7:
        value.flat[dice.randrange(value.size)] = dice.choice(words)
        return value
    return other_array(dice, value)


def _damage_attribute(dice, owner, name, members, words):
    value, how = owner.attrs[name], dice.randrange(10)
    if how == 0:
        del owner.attrs[name]
    elif how == 1:
        dice.choice(members).attrs[name] = value
    elif how == 2:
        owner.attrs[dice.choice(words)] = value
    elif how == 3:
        owner[name] = value
        del owner.attrs[name]
    else:
        owner.attrs[name] = _other_value(dice, value, words)


def _damage_member(dice, member, members, words):
    file, name, other = member.file, member.name, dice.choice(members)
    is_dataset = isinstance(member, h5py.Dataset)
    # Earlier damage may have made it too large to read.
    how = dice.randrange(20 if is_dataset and (member.size or 0) < 10**6 else 6)
    if how == 0:
        del file[name]
    elif how == 1:
        file.move(name, f"{member.parent.name}/{dice.choice(words)}")
    elif how == 2:
        file.copy(member, f"{other.name}/{dice.choice([name.rpartition('/')[2], *words])}")
    elif how == 3:
        links = [h5py.SoftLink(name), h5py.SoftLink(other.name), h5py.ExternalLink("absent", "/")]
        _replace(member, dice.choice([*links, other, member.parent, np.dtype("f4"), [1]]))
    elif how == 4:
        file[f"{other.name}/{dice.choice(words)}"] = dice.choice([member, other, file])
    elif how == 5:
        del file[name]
        file.create_group(name)
    elif how == 6:
        shape = [dice.choice([size, abs(dice.choice(INTEGERS))]) for size in member.shape or [1]]
        dtype = member.dtype
        del file[name]
        file.create_dataset(name, shape, dtype, chunks=dice.choice([None, True]))
    else:
        _replace(member, _other_value(dice, member[()], words))


def _replace(member, new):
    file, name, attributes = member.file, member.name, dict(member.attrs)
    del file[name]
    file[name] = new
    if isinstance(new, np.ndarray):
        file[name].attrs.update(attributes)
