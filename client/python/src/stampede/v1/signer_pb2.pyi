from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Padding(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PADDING_UNSPECIFIED: _ClassVar[Padding]
    PADDING_PKCS1_V15: _ClassVar[Padding]
    PADDING_PSS: _ClassVar[Padding]
    PADDING_OAEP: _ClassVar[Padding]

class Hash(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    HASH_UNSPECIFIED: _ClassVar[Hash]
    HASH_SHA1: _ClassVar[Hash]
    HASH_SHA224: _ClassVar[Hash]
    HASH_SHA256: _ClassVar[Hash]
    HASH_SHA384: _ClassVar[Hash]
    HASH_SHA512: _ClassVar[Hash]

class Purpose(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PURPOSE_UNSPECIFIED: _ClassVar[Purpose]
    PURPOSE_SIGN: _ClassVar[Purpose]
    PURPOSE_DECRYPT: _ClassVar[Purpose]
    PURPOSE_BLIND_SIGN: _ClassVar[Purpose]

class KeyState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    KEY_STATE_UNSPECIFIED: _ClassVar[KeyState]
    KEY_STATE_ENABLED: _ClassVar[KeyState]
    KEY_STATE_DISABLED: _ClassVar[KeyState]
PADDING_UNSPECIFIED: Padding
PADDING_PKCS1_V15: Padding
PADDING_PSS: Padding
PADDING_OAEP: Padding
HASH_UNSPECIFIED: Hash
HASH_SHA1: Hash
HASH_SHA224: Hash
HASH_SHA256: Hash
HASH_SHA384: Hash
HASH_SHA512: Hash
PURPOSE_UNSPECIFIED: Purpose
PURPOSE_SIGN: Purpose
PURPOSE_DECRYPT: Purpose
PURPOSE_BLIND_SIGN: Purpose
KEY_STATE_UNSPECIFIED: KeyState
KEY_STATE_ENABLED: KeyState
KEY_STATE_DISABLED: KeyState

class Error(_message.Message):
    __slots__ = ("code", "reason", "message")
    CODE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    code: int
    reason: str
    message: str
    def __init__(self, code: _Optional[int] = ..., reason: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class SignRequest(_message.Message):
    __slots__ = ("key", "key_version", "padding", "hash", "digest", "message", "salt_length", "kid")
    KEY_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    PADDING_FIELD_NUMBER: _ClassVar[int]
    HASH_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    SALT_LENGTH_FIELD_NUMBER: _ClassVar[int]
    KID_FIELD_NUMBER: _ClassVar[int]
    key: str
    key_version: int
    padding: Padding
    hash: Hash
    digest: bytes
    message: bytes
    salt_length: int
    kid: str
    def __init__(self, key: _Optional[str] = ..., key_version: _Optional[int] = ..., padding: _Optional[_Union[Padding, str]] = ..., hash: _Optional[_Union[Hash, str]] = ..., digest: _Optional[bytes] = ..., message: _Optional[bytes] = ..., salt_length: _Optional[int] = ..., kid: _Optional[str] = ...) -> None: ...

class SignResponse(_message.Message):
    __slots__ = ("signature", "key_version")
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    signature: bytes
    key_version: int
    def __init__(self, signature: _Optional[bytes] = ..., key_version: _Optional[int] = ...) -> None: ...

class SignResult(_message.Message):
    __slots__ = ("signature", "key_version", "error")
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    signature: bytes
    key_version: int
    error: Error
    def __init__(self, signature: _Optional[bytes] = ..., key_version: _Optional[int] = ..., error: _Optional[_Union[Error, _Mapping]] = ...) -> None: ...

class BatchSignRequest(_message.Message):
    __slots__ = ("requests",)
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    requests: _containers.RepeatedCompositeFieldContainer[SignRequest]
    def __init__(self, requests: _Optional[_Iterable[_Union[SignRequest, _Mapping]]] = ...) -> None: ...

class BatchSignResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[SignResult]
    def __init__(self, results: _Optional[_Iterable[_Union[SignResult, _Mapping]]] = ...) -> None: ...

class DecryptRequest(_message.Message):
    __slots__ = ("key", "key_version", "padding", "hash", "ciphertext", "mgf1_hash", "label", "kid")
    KEY_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    PADDING_FIELD_NUMBER: _ClassVar[int]
    HASH_FIELD_NUMBER: _ClassVar[int]
    CIPHERTEXT_FIELD_NUMBER: _ClassVar[int]
    MGF1_HASH_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    KID_FIELD_NUMBER: _ClassVar[int]
    key: str
    key_version: int
    padding: Padding
    hash: Hash
    ciphertext: bytes
    mgf1_hash: Hash
    label: bytes
    kid: str
    def __init__(self, key: _Optional[str] = ..., key_version: _Optional[int] = ..., padding: _Optional[_Union[Padding, str]] = ..., hash: _Optional[_Union[Hash, str]] = ..., ciphertext: _Optional[bytes] = ..., mgf1_hash: _Optional[_Union[Hash, str]] = ..., label: _Optional[bytes] = ..., kid: _Optional[str] = ...) -> None: ...

class DecryptResponse(_message.Message):
    __slots__ = ("plaintext", "key_version")
    PLAINTEXT_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    plaintext: bytes
    key_version: int
    def __init__(self, plaintext: _Optional[bytes] = ..., key_version: _Optional[int] = ...) -> None: ...

class DecryptResult(_message.Message):
    __slots__ = ("plaintext", "key_version", "error")
    PLAINTEXT_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    plaintext: bytes
    key_version: int
    error: Error
    def __init__(self, plaintext: _Optional[bytes] = ..., key_version: _Optional[int] = ..., error: _Optional[_Union[Error, _Mapping]] = ...) -> None: ...

class BatchDecryptRequest(_message.Message):
    __slots__ = ("requests",)
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    requests: _containers.RepeatedCompositeFieldContainer[DecryptRequest]
    def __init__(self, requests: _Optional[_Iterable[_Union[DecryptRequest, _Mapping]]] = ...) -> None: ...

class BatchDecryptResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[DecryptResult]
    def __init__(self, results: _Optional[_Iterable[_Union[DecryptResult, _Mapping]]] = ...) -> None: ...

class BlindSignRequest(_message.Message):
    __slots__ = ("key", "key_version", "blinded_message", "kid")
    KEY_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    BLINDED_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    KID_FIELD_NUMBER: _ClassVar[int]
    key: str
    key_version: int
    blinded_message: bytes
    kid: str
    def __init__(self, key: _Optional[str] = ..., key_version: _Optional[int] = ..., blinded_message: _Optional[bytes] = ..., kid: _Optional[str] = ...) -> None: ...

class BlindSignResponse(_message.Message):
    __slots__ = ("blind_signature", "key_version")
    BLIND_SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    blind_signature: bytes
    key_version: int
    def __init__(self, blind_signature: _Optional[bytes] = ..., key_version: _Optional[int] = ...) -> None: ...

class BlindSignResult(_message.Message):
    __slots__ = ("blind_signature", "key_version", "error")
    BLIND_SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    blind_signature: bytes
    key_version: int
    error: Error
    def __init__(self, blind_signature: _Optional[bytes] = ..., key_version: _Optional[int] = ..., error: _Optional[_Union[Error, _Mapping]] = ...) -> None: ...

class BatchBlindSignRequest(_message.Message):
    __slots__ = ("requests",)
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    requests: _containers.RepeatedCompositeFieldContainer[BlindSignRequest]
    def __init__(self, requests: _Optional[_Iterable[_Union[BlindSignRequest, _Mapping]]] = ...) -> None: ...

class BatchBlindSignResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[BlindSignResult]
    def __init__(self, results: _Optional[_Iterable[_Union[BlindSignResult, _Mapping]]] = ...) -> None: ...

class VerifyRequest(_message.Message):
    __slots__ = ("key", "key_version", "padding", "hash", "digest", "message", "salt_length", "signature")
    KEY_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    PADDING_FIELD_NUMBER: _ClassVar[int]
    HASH_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    SALT_LENGTH_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    key: str
    key_version: int
    padding: Padding
    hash: Hash
    digest: bytes
    message: bytes
    salt_length: int
    signature: bytes
    def __init__(self, key: _Optional[str] = ..., key_version: _Optional[int] = ..., padding: _Optional[_Union[Padding, str]] = ..., hash: _Optional[_Union[Hash, str]] = ..., digest: _Optional[bytes] = ..., message: _Optional[bytes] = ..., salt_length: _Optional[int] = ..., signature: _Optional[bytes] = ...) -> None: ...

class VerifyResponse(_message.Message):
    __slots__ = ("key_version",)
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    key_version: int
    def __init__(self, key_version: _Optional[int] = ...) -> None: ...

class VerifyResult(_message.Message):
    __slots__ = ("key_version", "error")
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    key_version: int
    error: Error
    def __init__(self, key_version: _Optional[int] = ..., error: _Optional[_Union[Error, _Mapping]] = ...) -> None: ...

class BatchVerifyRequest(_message.Message):
    __slots__ = ("requests",)
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    requests: _containers.RepeatedCompositeFieldContainer[VerifyRequest]
    def __init__(self, requests: _Optional[_Iterable[_Union[VerifyRequest, _Mapping]]] = ...) -> None: ...

class BatchVerifyResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[VerifyResult]
    def __init__(self, results: _Optional[_Iterable[_Union[VerifyResult, _Mapping]]] = ...) -> None: ...

class EncryptRequest(_message.Message):
    __slots__ = ("key", "key_version", "padding", "hash", "plaintext", "mgf1_hash", "label", "kid")
    KEY_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    PADDING_FIELD_NUMBER: _ClassVar[int]
    HASH_FIELD_NUMBER: _ClassVar[int]
    PLAINTEXT_FIELD_NUMBER: _ClassVar[int]
    MGF1_HASH_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    KID_FIELD_NUMBER: _ClassVar[int]
    key: str
    key_version: int
    padding: Padding
    hash: Hash
    plaintext: bytes
    mgf1_hash: Hash
    label: bytes
    kid: str
    def __init__(self, key: _Optional[str] = ..., key_version: _Optional[int] = ..., padding: _Optional[_Union[Padding, str]] = ..., hash: _Optional[_Union[Hash, str]] = ..., plaintext: _Optional[bytes] = ..., mgf1_hash: _Optional[_Union[Hash, str]] = ..., label: _Optional[bytes] = ..., kid: _Optional[str] = ...) -> None: ...

class EncryptResponse(_message.Message):
    __slots__ = ("ciphertext", "key_version")
    CIPHERTEXT_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    ciphertext: bytes
    key_version: int
    def __init__(self, ciphertext: _Optional[bytes] = ..., key_version: _Optional[int] = ...) -> None: ...

class EncryptResult(_message.Message):
    __slots__ = ("ciphertext", "key_version", "error")
    CIPHERTEXT_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    ciphertext: bytes
    key_version: int
    error: Error
    def __init__(self, ciphertext: _Optional[bytes] = ..., key_version: _Optional[int] = ..., error: _Optional[_Union[Error, _Mapping]] = ...) -> None: ...

class BatchEncryptRequest(_message.Message):
    __slots__ = ("requests",)
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    requests: _containers.RepeatedCompositeFieldContainer[EncryptRequest]
    def __init__(self, requests: _Optional[_Iterable[_Union[EncryptRequest, _Mapping]]] = ...) -> None: ...

class BatchEncryptResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[EncryptResult]
    def __init__(self, results: _Optional[_Iterable[_Union[EncryptResult, _Mapping]]] = ...) -> None: ...

class KeyVersion(_message.Message):
    __slots__ = ("version", "state", "modulus_bits", "public_key", "jwk", "kid", "max_queue_items", "certificates", "only_padding", "only_hash", "retired")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    MODULUS_BITS_FIELD_NUMBER: _ClassVar[int]
    PUBLIC_KEY_FIELD_NUMBER: _ClassVar[int]
    JWK_FIELD_NUMBER: _ClassVar[int]
    KID_FIELD_NUMBER: _ClassVar[int]
    MAX_QUEUE_ITEMS_FIELD_NUMBER: _ClassVar[int]
    CERTIFICATES_FIELD_NUMBER: _ClassVar[int]
    ONLY_PADDING_FIELD_NUMBER: _ClassVar[int]
    ONLY_HASH_FIELD_NUMBER: _ClassVar[int]
    RETIRED_FIELD_NUMBER: _ClassVar[int]
    version: int
    state: KeyState
    modulus_bits: int
    public_key: bytes
    jwk: str
    kid: str
    max_queue_items: int
    certificates: _containers.RepeatedScalarFieldContainer[bytes]
    only_padding: Padding
    only_hash: Hash
    retired: bool
    def __init__(self, version: _Optional[int] = ..., state: _Optional[_Union[KeyState, str]] = ..., modulus_bits: _Optional[int] = ..., public_key: _Optional[bytes] = ..., jwk: _Optional[str] = ..., kid: _Optional[str] = ..., max_queue_items: _Optional[int] = ..., certificates: _Optional[_Iterable[bytes]] = ..., only_padding: _Optional[_Union[Padding, str]] = ..., only_hash: _Optional[_Union[Hash, str]] = ..., retired: bool = ...) -> None: ...

class Key(_message.Message):
    __slots__ = ("name", "purpose", "primary_version", "versions", "paddings", "hashes")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PURPOSE_FIELD_NUMBER: _ClassVar[int]
    PRIMARY_VERSION_FIELD_NUMBER: _ClassVar[int]
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    PADDINGS_FIELD_NUMBER: _ClassVar[int]
    HASHES_FIELD_NUMBER: _ClassVar[int]
    name: str
    purpose: Purpose
    primary_version: int
    versions: _containers.RepeatedCompositeFieldContainer[KeyVersion]
    paddings: _containers.RepeatedScalarFieldContainer[Padding]
    hashes: _containers.RepeatedScalarFieldContainer[Hash]
    def __init__(self, name: _Optional[str] = ..., purpose: _Optional[_Union[Purpose, str]] = ..., primary_version: _Optional[int] = ..., versions: _Optional[_Iterable[_Union[KeyVersion, _Mapping]]] = ..., paddings: _Optional[_Iterable[_Union[Padding, str]]] = ..., hashes: _Optional[_Iterable[_Union[Hash, str]]] = ...) -> None: ...

class GetKeyRequest(_message.Message):
    __slots__ = ("key",)
    KEY_FIELD_NUMBER: _ClassVar[int]
    key: str
    def __init__(self, key: _Optional[str] = ...) -> None: ...

class GetKeyResponse(_message.Message):
    __slots__ = ("key",)
    KEY_FIELD_NUMBER: _ClassVar[int]
    key: Key
    def __init__(self, key: _Optional[_Union[Key, _Mapping]] = ...) -> None: ...

class ListKeysRequest(_message.Message):
    __slots__ = ("page_size", "page_token")
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListKeysResponse(_message.Message):
    __slots__ = ("keys", "next_page_token")
    KEYS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    keys: _containers.RepeatedCompositeFieldContainer[Key]
    next_page_token: str
    def __init__(self, keys: _Optional[_Iterable[_Union[Key, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class GetServerInfoRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class EngineInfo(_message.Message):
    __slots__ = ("kind", "device", "arithmetic")
    KIND_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    ARITHMETIC_FIELD_NUMBER: _ClassVar[int]
    kind: str
    device: str
    arithmetic: str
    def __init__(self, kind: _Optional[str] = ..., device: _Optional[str] = ..., arithmetic: _Optional[str] = ...) -> None: ...

class Limits(_message.Message):
    __slots__ = ("max_batch_items", "max_request_bytes", "max_reply_bytes", "max_message_bytes", "max_queue_items")
    MAX_BATCH_ITEMS_FIELD_NUMBER: _ClassVar[int]
    MAX_REQUEST_BYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_REPLY_BYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_MESSAGE_BYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_QUEUE_ITEMS_FIELD_NUMBER: _ClassVar[int]
    max_batch_items: int
    max_request_bytes: int
    max_reply_bytes: int
    max_message_bytes: int
    max_queue_items: int
    def __init__(self, max_batch_items: _Optional[int] = ..., max_request_bytes: _Optional[int] = ..., max_reply_bytes: _Optional[int] = ..., max_message_bytes: _Optional[int] = ..., max_queue_items: _Optional[int] = ...) -> None: ...

class GetServerInfoResponse(_message.Message):
    __slots__ = ("version", "engines", "limits")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ENGINES_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    version: str
    engines: _containers.RepeatedCompositeFieldContainer[EngineInfo]
    limits: Limits
    def __init__(self, version: _Optional[str] = ..., engines: _Optional[_Iterable[_Union[EngineInfo, _Mapping]]] = ..., limits: _Optional[_Union[Limits, _Mapping]] = ...) -> None: ...
