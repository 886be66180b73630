//! What a pool's pods report, and when a new one may take an old one's place.

use std::{collections::BTreeMap, sync::Arc};

use kube::ResourceExt;
use penstock_crds::report::{PoolReport, Report};
use serde::Deserialize;

use crate::{
    names::{self, Kind},
    resources::{PipeFile, Pod},
    status::Verdict,
    workload::{Answer, PollResult},
};

/// By `namespace/name` as it is read, and by the Pipe's name once it is checked.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(from = "PoolReport")]
pub struct Reports(pub BTreeMap<String, Arc<Report>>);

impl From<PoolReport> for Reports {
    fn from(report: PoolReport) -> Self {
        Self(report.pipes.into_iter().map(|it| (it.pipe.clone(), Arc::new(it))).collect())
    }
}

impl Answer for Reports {
    const KIND: Kind = names::POOLS;
    const PATH: &str = "/pipes";
    const MAX_BYTES: usize = 16 << 20;

    fn checked(self, namespace: &str, _pool: &str) -> Option<Self> {
        let named = |(id, report): (String, _)| {
            Some((id.strip_prefix(namespace)?.strip_prefix('/')?.to_owned(), report))
        };
        self.0.into_iter().map(named).collect::<Option<_>>().map(Self)
    }

    fn is_starting(&self) -> bool {
        self.0.values().any(|report| report.is_starting())
    }

    fn concerned(earlier: Option<&Self>, later: Option<&Self>) -> Vec<String> {
        let differs =
            |name: &&String| earlier.map(|it| it.0.get(*name)) != later.map(|it| it.0.get(*name));
        earlier
            .into_iter()
            .chain(later)
            .flat_map(|it| it.0.keys())
            .filter(differs)
            .cloned()
            .collect()
    }
}

pub struct PoolPod {
    pub pod: Arc<Pod>,
    pub polled: PollResult<Reports>,
}

impl PoolPod {
    fn report_of(&self, file: &PipeFile) -> Option<&Report> {
        self.polled.report()?.0.get(&file.name).map(|report| &**report)
    }

    /// Whether the kubelet has yet to show it the newest files.
    pub fn is_behind(&self, files: &[&PipeFile]) -> bool {
        let has =
            |file: &&PipeFile| self.report_of(file).is_some_and(|it| it.revision == file.revision);
        self.polled.report().is_none_or(|all| all.0.len() != files.len() || !files.iter().all(has))
    }

    /// Lets a new pod become ready once it has reached Kafka for every Pipe that another pod now reaches it for.
    /// So a wrong connection replaces no pod, and a Pipe whose own Kafka is down holds no rollout up.
    ///
    /// The error names the cause, if the pod has reported one.
    pub fn may_serve(&self, all: &[Self], files: &[&PipeFile]) -> Result<(), Option<Verdict>> {
        let serving = || all.iter().filter(|it| it.pod.is_serving() && !it.pod.is_leaving());
        if self.polled.report().is_none() || serving().any(|it| it.polled == PollResult::NotAsked) {
            return Err(None);
        }
        // A pod knows a Pipe's lag only while Kafka answers it.
        let is_read = |file: &PipeFile| {
            serving().any(|it| it.report_of(file).is_some_and(|it| it.lag.is_some()))
        };
        let has_arrived = |report: &Report| report.reached_kafka && !report.is_starting();
        let mut lacking = (files.iter())
            .filter(|file| is_read(file) && !self.report_of(file).is_some_and(has_arrived))
            .peekable();
        if lacking.peek().is_none() {
            return Ok(());
        }
        Err(lacking.find_map(|file| {
            let stuck = self.report_of(file)?.stuck.first()?;
            let cause =
                format!("the new pod {} cannot run Pipe {}", self.pod.name_any(), file.name);
            let message = format!("{cause}, so the old pods stay: {}", stuck.message);
            Some(Verdict::failing(crate::status::reason(&stuck.reason), message).and(&stuck.fix))
        }))
    }
}
