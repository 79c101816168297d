"""The phases, condition types and reasons that we act on. Any other reads as itself."""

from olm_components.model.kubernetes import OpenEnum


class Approval(OpenEnum):
    MANUAL = "Manual"
    AUTOMATIC = "Automatic"


class CsvPhase(OpenEnum):
    NONE = ""
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    REPLACING = "Replacing"


class CsvReason(OpenEnum):
    NONE = ""
    REQUIREMENTS_NOT_MET = "RequirementsNotMet"
    OWNER_CONFLICT = "OwnerConflict"
    INSTALL_COMPONENT_FAILED = "InstallComponentFailed"
    INSTALL_COMPONENT_FAILED_NO_RETRY = "InstallComponentFailedNoRetry"
    INVALID_INSTALL_STRATEGY = "InvalidInstallStrategy"
    COPIED = "Copied"
    INVALID_INSTALL_MODES = "InvalidInstallModes"
    NO_TARGET_NAMESPACES = "NoTargetNamespaces"
    UNSUPPORTED_OPERATOR_GROUP = "UnsupportedOperatorGroup"
    NO_OPERATOR_GROUP = "NoOperatorGroup"
    TOO_MANY_OPERATOR_GROUPS = "TooManyOperatorGroups"
    INTER_OPERATOR_GROUP_OWNER_CONFLICT = "InterOperatorGroupOwnerConflict"
    CANNOT_MODIFY_STATIC_PROVIDED_APIS = "CannotModifyStaticOperatorGroupProvidedAPIs"
    INVALID_WEBHOOK_DESCRIPTION = "InvalidWebhookDescription"
    OPERATOR_CONDITION_NOT_UPGRADEABLE = "OperatorConditionNotUpgradeable"


class InstallPlanPhase(OpenEnum):
    NONE = ""
    REQUIRES_APPROVAL = "RequiresApproval"
    COMPLETE = "Complete"
    FAILED = "Failed"


class SubscriptionState(OpenEnum):
    NONE = ""
    UPGRADE_PENDING = "UpgradePending"


class ConditionType(OpenEnum):
    INSTALL_PLAN_PENDING = "InstallPlanPending"
    RESOLUTION_FAILED = "ResolutionFailed"
    BUNDLE_UNPACKING = "BundleUnpacking"
    BUNDLE_UNPACK_FAILED = "BundleUnpackFailed"


class ConnectionState(OpenEnum):
    NONE = ""
    IDLE = "IDLE"
    READY = "READY"


class SourceType(OpenEnum):
    GRPC = "grpc"
    CONFIG_MAP = "configmap"
    INTERNAL = "internal"


class SecurityContextConfig(OpenEnum):
    LEGACY = "legacy"
    RESTRICTED = "restricted"


class UpgradeStrategy(OpenEnum):
    DEFAULT = "Default"
    UNSAFE_FAIL_FORWARD = "TechPreviewUnsafeFailForward"
