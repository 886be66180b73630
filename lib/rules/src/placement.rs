//! Where one record goes within one sink.

/// The results of a sink's placement expressions, as plain text. The sink escapes each for where it lands.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    /// From `pathExpression`, a path segment each; from `indexExpression` or `topicExpression`, the one name.
    pub target: Vec<String>,
    /// From `keyExpression`, as JSON.
    pub key: Option<Vec<u8>>,
    /// One for each HTTP header that has an `expression`, in their order. `None` leaves the header out.
    pub headers: Vec<Option<String>>,
}
