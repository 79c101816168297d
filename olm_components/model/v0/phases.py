"""The phases, condition types and reasons that OLM writes."""

from olm_components.model.kubernetes import OpenEnum


class Approval(OpenEnum):
    MANUAL = "Manual"
    AUTOMATIC = "Automatic"


class InstallModeType(OpenEnum):
    OWN_NAMESPACE = "OwnNamespace"
    SINGLE_NAMESPACE = "SingleNamespace"
    MULTI_NAMESPACE = "MultiNamespace"
    ALL_NAMESPACES = "AllNamespaces"


class CsvPhase(OpenEnum):
    NONE = ""
    PENDING = "Pending"
    INSTALL_READY = "InstallReady"
    INSTALLING = "Installing"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    UNKNOWN = "Unknown"
    REPLACING = "Replacing"
    DELETING = "Deleting"


class CsvReason(OpenEnum):
    NONE = ""
    REQUIREMENTS_UNKNOWN = "RequirementsUnknown"
    REQUIREMENTS_NOT_MET = "RequirementsNotMet"
    ALL_REQUIREMENTS_MET = "AllRequirementsMet"
    OWNER_CONFLICT = "OwnerConflict"
    INSTALL_COMPONENT_FAILED = "InstallComponentFailed"
    INSTALL_COMPONENT_FAILED_NO_RETRY = "InstallComponentFailedNoRetry"
    INVALID_INSTALL_STRATEGY = "InvalidInstallStrategy"
    INSTALL_WAITING = "InstallWaiting"
    INSTALL_SUCCEEDED = "InstallSucceeded"
    INSTALL_CHECK_FAILED = "InstallCheckFailed"
    COMPONENT_UNHEALTHY = "ComponentUnhealthy"
    BEING_REPLACED = "BeingReplaced"
    REPLACED = "Replaced"
    NEEDS_REINSTALL = "NeedsReinstall"
    NEEDS_CERT_ROTATION = "NeedsCertRotation"
    API_SERVICE_RESOURCE_ISSUE = "APIServiceResourceIssue"
    API_SERVICE_RESOURCES_NEED_REINSTALL = "APIServiceResourcesNeedReinstall"
    API_SERVICE_INSTALL_FAILED = "APIServiceInstallFailed"
    COPIED = "Copied"
    INVALID_INSTALL_MODES = "InvalidInstallModes"
    NO_TARGET_NAMESPACES = "NoTargetNamespaces"
    UNSUPPORTED_OPERATOR_GROUP = "UnsupportedOperatorGroup"
    NO_OPERATOR_GROUP = "NoOperatorGroup"
    TOO_MANY_OPERATOR_GROUPS = "TooManyOperatorGroups"
    INTER_OPERATOR_GROUP_OWNER_CONFLICT = "InterOperatorGroupOwnerConflict"
    CANNOT_MODIFY_STATIC_PROVIDED_APIS = "CannotModifyStaticOperatorGroupProvidedAPIs"
    DETECTED_CLUSTER_CHANGE = "DetectedClusterChange"
    INVALID_WEBHOOK_DESCRIPTION = "InvalidWebhookDescription"
    OPERATOR_CONDITION_NOT_UPGRADEABLE = "OperatorConditionNotUpgradeable"
    WAITING_FOR_CLEANUP_TO_COMPLETE = "WaitingOnCleanup"


class InstallPlanPhase(OpenEnum):
    NONE = ""
    PLANNING = "Planning"
    REQUIRES_APPROVAL = "RequiresApproval"
    INSTALLING = "Installing"
    COMPLETE = "Complete"
    FAILED = "Failed"


class SubscriptionState(OpenEnum):
    NONE = ""
    UPGRADE_FAILED = "UpgradeFailed"
    UPGRADE_AVAILABLE = "UpgradeAvailable"
    UPGRADE_PENDING = "UpgradePending"
    AT_LATEST_KNOWN = "AtLatestKnown"


class ConditionType(OpenEnum):
    # Subscription
    CATALOG_SOURCES_UNHEALTHY = "CatalogSourcesUnhealthy"
    INSTALL_PLAN_MISSING = "InstallPlanMissing"
    INSTALL_PLAN_PENDING = "InstallPlanPending"
    INSTALL_PLAN_FAILED = "InstallPlanFailed"
    RESOLUTION_FAILED = "ResolutionFailed"
    BUNDLE_UNPACKING = "BundleUnpacking"
    BUNDLE_UNPACK_FAILED = "BundleUnpackFailed"
    DEPRECATED = "Deprecated"
    PACKAGE_DEPRECATED = "PackageDeprecated"
    CHANNEL_DEPRECATED = "ChannelDeprecated"
    BUNDLE_DEPRECATED = "BundleDeprecated"
    # InstallPlan
    RESOLVED = "Resolved"
    INSTALLED = "Installed"
    BUNDLE_LOOKUP_PENDING = "BundleLookupPending"
    BUNDLE_LOOKUP_FAILED = "BundleLookupFailed"
    # OperatorGroup
    SERVICE_ACCOUNT = "OperatorGroupServiceAccount"
    MULTIPLE_OPERATOR_GROUPS = "MultipleOperatorGroup"


class ConditionReason(OpenEnum):
    NONE = ""
    CONSTRAINTS_NOT_SATISFIABLE = "ConstraintsNotSatisfiable"
    ERROR_PREVENTED_RESOLUTION = "ErrorPreventedResolution"
    ERROR_PREVENTED_UNPACKING = "ErrorPreventedUnpacking"
    UNPACKING_IN_PROGRESS = "UnpackingInProgress"
    BUNDLE_UNPACK_FAILED = "BundleUnpackFailed"
    ENSURE_INSTALL_PLAN_FAILED = "EnsureInstallPlanFailed"
    ALL_CATALOG_SOURCES_HEALTHY = "AllCatalogSourcesHealthy"
    UNHEALTHY_CATALOG_SOURCE_FOUND = "UnhealthyCatalogSourceFound"
    NO_CATALOG_SOURCES_FOUND = "NoCatalogSourcesFound"
    REFERENCED_INSTALL_PLAN_NOT_FOUND = "ReferencedInstallPlanNotFound"
    INSTALL_PLAN_NOT_YET_RECONCILED = "InstallPlanNotYetReconciled"
    REQUIRES_APPROVAL = "RequiresApproval"
    INSTALL_CHECK_FAILED = "InstallCheckFailed"
    INSTALL_COMPONENT_FAILED = "InstallComponentFailed"
    DEPENDENCIES_CONFLICT = "DependenciesConflict"


class ConnectionState(OpenEnum):
    NONE = ""
    IDLE = "IDLE"
    CONNECTING = "CONNECTING"
    READY = "READY"
    TRANSIENT_FAILURE = "TRANSIENT_FAILURE"
    SHUTDOWN = "SHUTDOWN"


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
