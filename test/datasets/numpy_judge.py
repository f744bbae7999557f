"""What NumPy itself writes and draws, for numpy.test.js."""
import hashlib
import json
import os
import sys

import numpy as np


def arrays(folder):
    os.chdir(folder)
    matrix, vector = np.arange(15, dtype="<i4").reshape(5, 3), np.array([0.5, 2], "<f4")
    names = []
    for endian, mark in (("little", "<"), ("big", ">")):
        for dtype in "i1 u1 i2 u2 i4 u4 i8 u8 f4 f8".split():
            for order in "CF":
                names.append(f"{endian}-{dtype}-{order}.npy")
                np.save(names[-1], matrix.astype(mark + dtype, order=order))
    for version in (2, 3):
        names.append(f"version-{version}.npy")
        with open(names[-1], "wb") as file:
            np.lib.format.write_array(file, matrix, (version, 0))
    np.save("vector.npy", vector)
    np.save("object.npy", matrix.astype(object))
    np.save("record.npy", np.zeros(2, [("a", "i4")]))
    np.save("half.npy", matrix.astype("f2"))
    np.save("cube.npy", np.zeros((2, 2, 2)))
    np.savez("stored.npz", a=matrix, b=vector)
    np.savez_compressed("deflated.npz", a=matrix)
    return names


def pareto_ids(random, limit, length):
    values = random.pareto(0.25, length)
    # What x86-64 makes of a cast that overflows.
    return (np.where(values < 2**31, values, -(2**31)).astype(np.int64) % limit).astype(np.int32)


def untemper(word):
    for shift, mask in ((-18, 0xFFFFFFFF), (15, 0xEFC60000), (7, 0x9D2C5680), (-11, 0xFFFFFFFF)):
        known = word
        for _ in range(5):
            word = known ^ ((word << shift if shift > 0 else word >> -shift) & mask)
    return word


def draws():
    streams = []
    limits, length = [1, 3, 39060, 2**20, 40_000_000], 400_000
    for pareto in (False, True):
        random, digest = np.random.RandomState(0), hashlib.sha256()
        for limit in limits:
            digest.update(pareto_ids(random, limit, length) if pareto else random.randint(0, limit, length).astype(np.int32))
        streams.append({"pareto": pareto, "limits": limits, "length": length, "digest": digest.hexdigest()})

    # A state whose draws fall within rounding of whole numbers.
    state = []
    for at in range(312):
        bits = round((1 - (2 + int(1.0712**at) + at) ** -0.25) * 2**53)
        state += [untemper((bits >> 26) << 5), untemper((bits & (2**26 - 1)) << 6)]
    random = np.random.RandomState()
    random.set_state(("MT19937", np.array(state, np.uint32), 0))
    return {"streams": streams, "edges": {"state": state, "ids": pareto_ids(random, 2**31 - 1, 312).tolist()}}


print(json.dumps({"arrays": arrays, "draws": draws}[sys.argv[1]](*sys.argv[2:])))
