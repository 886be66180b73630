//! Why a request got no whole reply, before `Service` words it.

use std::{error::Error, fmt, io};

use crate::Symptom;

pub(crate) type BoxError = Box<dyn Error + Send + Sync>;

#[derive(Debug)]
pub(crate) enum SendError {
    /// No connection could be made.
    Connect(BoxError),
    /// The connection failed. Unless `maybe_sent`, the service has certainly not acted on the request.
    Connection { error: hyper::Error, maybe_sent: bool },
    /// The request's time ran out.
    Deadline { maybe_sent: bool },
}

impl SendError {
    pub fn symptom(&self) -> Symptom {
        match self {
            Self::Connection { maybe_sent: true, .. } | Self::Deadline { maybe_sent: true } => {
                Symptom::NoAnswer
            }
            _ => Symptom::NoConnection,
        }
    }

    pub fn is_connect(&self) -> bool {
        matches!(self, Self::Connect(_))
    }

    pub fn is_dns(&self) -> bool {
        cause::<Unresolved>(self).is_some()
    }

    /// The request's own timeout, or that of connecting, of TCP, or of an HTTP/2 ping.
    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::Deadline { .. })
            || cause::<hyper::Error>(self).is_some_and(hyper::Error::is_timeout)
            || cause::<io::Error>(self).is_some_and(|it| it.kind() == io::ErrorKind::TimedOut)
    }
}

impl fmt::Display for SendError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Connect(_) => "could not connect",
            Self::Connection { .. } => "the connection failed",
            Self::Deadline { .. } => "timed out",
        })
    }
}

impl Error for SendError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Connect(error) => Some(&**error),
            Self::Connection { error, .. } => Some(error),
            Self::Deadline { .. } => None,
        }
    }
}

/// A host name for which no address was found.
#[derive(Debug)]
pub(crate) struct Unresolved;

impl fmt::Display for Unresolved {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("the name does not resolve")
    }
}

impl Error for Unresolved {}

/// The first error of a type among the causes, including those that an `io::Error` wraps and hides from `source`.
pub(crate) fn cause<'a, T: Error + 'static>(error: &'a (dyn Error + 'static)) -> Option<&'a T> {
    let inner = |error: &&'a (dyn Error + 'static)| match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as &(dyn Error + 'static)),
        None => (*error).source(),
    };
    std::iter::successors(Some(error), inner).find_map(|error| error.downcast_ref())
}
