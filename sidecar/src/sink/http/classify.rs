//! What a receiver's status means, once the user has had their say.

use penstock_crds::StatusCodes;
use penstock_net::{Class, Failure, StatusCode};

/// `refusal` gives what the status means by default, if it is not a success.
pub fn outcome(
    codes: &StatusCodes,
    status: StatusCode,
    refusal: impl FnOnce() -> Failure,
) -> Result<(), Failure> {
    let code = status.as_u16();
    let (class, reason) = if codes.bad_record.contains(&code) {
        (Class::BadRecord, "SinkRefusedRecord")
    } else if codes.outage.contains(&code) {
        (Class::Outage, "SinkUnavailable")
    } else if status.is_success() || codes.success.contains(&code) {
        return Ok(());
    } else {
        return Err(refusal());
    };
    Err(Failure { class, reason, fix: String::new(), ..refusal() })
}

#[cfg(test)]
mod tests {
    use penstock_net::Service;

    use super::*;

    fn class(codes: &StatusCodes, code: u16) -> Option<Class> {
        let status = StatusCode::from_u16(code).unwrap();
        outcome(codes, status, || Service::sink("out", "http").refusal(status))
            .err()
            .map(|failure| failure.class)
    }

    #[test]
    fn only_2xx_is_success_and_only_four_statuses_blame_the_record() {
        for code in 100..600 {
            let expected = match code {
                200..300 => None,
                400 | 413 | 415 | 422 => Some(Class::BadRecord),
                408 | 425 | 429 | 500.. => Some(Class::Outage),
                _ => Some(Class::Misconfiguration),
            };
            assert_eq!(class(&StatusCodes::default(), code), expected, "{code}");
        }
    }

    #[test]
    fn the_users_lists_come_first() {
        let codes =
            StatusCodes { success: vec![409], bad_record: vec![404, 207], outage: vec![400] };
        assert_eq!(class(&codes, 409), None);
        assert_eq!(class(&codes, 404), Some(Class::BadRecord));
        assert_eq!(class(&codes, 207), Some(Class::BadRecord));
        assert_eq!(class(&codes, 400), Some(Class::Outage));
        assert_eq!(class(&codes, 401), Some(Class::Misconfiguration));
    }
}
