"""Prints how many objects, up to 16, the PKCS#11 module at the given path finds on its token."""

import sys
from ctypes import CDLL, byref, c_ulong

CKF_SERIAL_SESSION = 4

module = CDLL(sys.argv[1])
slot, session, count = c_ulong(), c_ulong(), c_ulong(1)
assert module.C_Initialize(None) == 0
assert module.C_GetSlotList(True, byref(slot), byref(count)) == 0
assert module.C_OpenSession(slot, c_ulong(CKF_SERIAL_SESSION), None, None, byref(session)) == 0
assert module.C_FindObjectsInit(session, None, c_ulong(0)) == 0
assert module.C_FindObjects(session, (c_ulong * 16)(), c_ulong(16), byref(count)) == 0
print(count.value)
