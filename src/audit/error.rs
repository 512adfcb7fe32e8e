//! The error of everything that uses the audit log.

#[derive(Debug, Clone, thiserror::Error)]
#[error("audit log: {0}")]
pub struct AuditError(pub(super) String);

impl From<sqlx::Error> for AuditError {
    fn from(cause: sqlx::Error) -> Self {
        Self(cause.to_string())
    }
}

impl From<std::io::Error> for AuditError {
    fn from(cause: std::io::Error) -> Self {
        Self(cause.to_string())
    }
}
