//! What the rest of Penstock needs to know about a sink. Each kind of sink gives it in its own module, so that the
//! rules, the engine, the operator and the catalog name no kind.

#[derive(Clone, Debug, Default)]
pub struct Description<'a> {
    /// Its field in a `Sink`, such as `http`.
    pub field: &'static str,
    /// Its name for people.
    pub title: &'static str,
    pub address: Address<'a>,
    /// The expression that chooses where each record goes.
    pub target: Option<(Target, &'a str)>,
    /// Expressions whose results go with each record under a name, in the order of `Placement::headers`.
    pub named: Vec<NamedExpression<'a>>,
    /// What stands in for `target` and `named` for a tombstone, if the sink makes a request of another kind for it.
    pub on_delete: Option<DeleteExpressions<'a>>,
    /// The expression that makes a request's body of its records.
    pub body: Option<&'a str>,
    /// The expression that judges a reply.
    pub reply: Option<&'a str>,
    /// Whether records must come with their `Shape`.
    pub needs_shape: bool,
    /// Whether it can take an Avro or Protobuf value that has not been turned into JSON.
    pub takes_datums: bool,
    pub keeps: Keeps,
    /// Whether a record may leave a column as it is stored. Only a sink that keeps one row for each key can.
    pub keeps_unchanged: bool,
    /// Whether every field that a record lacks keeps its stored value.
    pub merges: bool,
    /// The URL of the cluster or database in which `address` or `target` names an index or a table.
    pub server: &'a str,
    /// Whether its receiver can see the order of records that `keyExpression` has given different keys.
    pub shows_raw_key_order: bool,
    pub buffers: Buffers,
}

#[derive(Clone, Debug)]
pub struct DeleteExpressions<'a> {
    /// `None` leaves the sink's own.
    pub path: Option<&'a str>,
    pub named: Vec<NamedExpression<'a>>,
    pub body: Option<&'a str>,
}

/// Where a sink leads.
#[derive(Clone, Copy, Debug, Default)]
pub enum Address<'a> {
    /// A URL whose path may be a credential, as a webhook's is.
    Endpoint(&'a str),
    /// A URL whose last segment is the queue's name.
    Queue(&'a str),
    /// The URL of a bucket or a folder.
    Storage(&'a str),
    /// A URL that is kept in a Secret.
    Secret,
    /// A topic, an index or a table.
    Name(&'a str),
    #[default]
    ChosenForEachRecord,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Path,
    Index,
    Topic,
    Table,
}

#[derive(Clone, Debug)]
pub struct NamedExpression<'a> {
    /// The list that holds it, and its place there.
    pub list: &'static str,
    pub index: usize,
    pub name: &'a str,
    pub expression: &'a str,
}

/// What a sink does with two records that have one key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Keeps {
    /// It keeps both.
    #[default]
    EveryRecord,
    /// It keeps both, and must have neither twice.
    EveryRecordOnce,
    /// The later one replaces the earlier.
    OneRowForEachKey,
    /// The later one may stand for the key in the target topic.
    UpToTheTopic,
    /// The later one may stand for the key of the source topic.
    UpToTheReceiver,
}

/// What a sink holds of the memory budget, besides its requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Buffers {
    #[default]
    None,
    ProducerQueue,
    OpenFiles,
}

impl Target {
    /// The field of the sink that holds the expression.
    pub fn field(self) -> &'static str {
        match self {
            Self::Path => "pathExpression",
            Self::Index => "indexExpression",
            Self::Topic => "topicExpression",
            Self::Table => "tableExpression",
        }
    }
}
