//! The functions that expressions can call. Each works as `f(x, y)` and as `x.f(y)`.

mod convert;
mod hash;
mod library;
mod math;
mod text;
pub(super) mod time;

pub(super) use convert::decimal_type;

pub use self::hash::HmacKeys;
pub(super) use self::hash::hmac_key_of;
use super::{budget::Budget, fault::Result, pattern::Pattern, value::Value};
use crate::did_you_mean;

pub(crate) struct Function {
    /// Such as `round(number, digits?)`. The name, the number of arguments, and which are a `pattern`, `keyName`, `zone` or `layout`, come from it.
    pub usage: &'static str,
    pub returns: Returns,
    name_length: usize,
    run: Run,
}

type Run = for<'a> fn(&Call<'_, 'a>) -> Result<Value<'a>>;

/// What is known of a result before any record is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Returns {
    Bool,
    Int,
    Double,
    /// With the precision and scale that the call gives.
    Decimal,
    Text,
    Bytes,
    Time,
    Any,
}

pub(crate) struct Call<'c, 'a> {
    pub name: &'static str,
    pub arguments: &'c [Value<'a>],
    pub pattern: Option<&'c Pattern>,
    pub budget: &'c Budget,
    pub hmac_keys: Option<&'c HmacKeys>,
}

const fn function(usage: &'static str, returns: Returns, run: Run) -> Function {
    let mut name_length = 0;
    while usage.as_bytes()[name_length] != b'(' {
        name_length += 1;
    }
    Function { usage, returns, name_length, run }
}

pub(super) static FUNCTIONS: &[Function] = {
    use Returns::{Any, Bool, Bytes, Decimal, Double, Int, Text, Time};
    &[
        function("size(x)", Int, convert::size),
        function("type(x)", Text, convert::type_name),
        function("string(x)", Text, convert::string),
        function("int(x)", Int, convert::int),
        function("double(x)", Double, convert::double),
        function("decimal(x, precision, scale)", Decimal, convert::decimal),
        function("bool(x)", Bool, library::call),
        function("bytes(text)", Bytes, library::call),
        function("toJson(x)", Text, convert::to_json),
        function("fromJson(text)", Any, convert::from_json),
        function("base64.encode(x)", Text, convert::base64_encode),
        function("base64.decode(text)", Bytes, convert::base64_decode),
        function("sha256(x)", Text, hash::sha256),
        function("hmac(x, keyName)", Text, hash::hmac),
        function("contains(text, part)", Bool, text::contains),
        function("startsWith(text, start)", Bool, text::starts_with),
        function("endsWith(text, end)", Bool, text::ends_with),
        function("matches(text, pattern)", Bool, text::matches),
        function("regex.replace(text, pattern, replacement)", Text, text::regex_replace),
        function("regex.extract(text, pattern)", Text, text::regex_extract),
        function("replace(text, old, new)", Text, text::replace),
        function("join(list, separator?)", Text, text::join),
        function("split(text, separator, limit?)", Any, library::split),
        function("indexOf(text, part, start?)", Int, library::search),
        function("lastIndexOf(text, part, end?)", Int, library::search),
        function("substring(text, start, end?)", Text, library::call),
        function("charAt(text, index)", Text, library::call),
        function("lowerAscii(text)", Text, library::call),
        function("upperAscii(text)", Text, library::call),
        function("trim(text)", Text, library::call),
        function("sum(list)", Any, math::sum),
        function("math.abs(number)", Any, math::abs),
        function("math.ceil(number)", Any, math::ceil),
        function("math.floor(number)", Any, math::floor),
        function("math.round(number, digits?)", Any, math::round),
        function("math.greatest(x, y?)", Any, math::greatest),
        function("math.least(x, y?)", Any, math::least),
        function("timestamp(x)", Time, time::timestamp),
        function("duration(text)", Any, library::duration),
        function("parseTime(text, layout, zone?)", Time, time::parse),
        function("formatTime(time, layout, zone?)", Text, time::format),
        function("fromUnixMillis(number)", Time, time::from_unix_millis),
        function("toUnixMillis(time)", Int, time::to_unix_millis),
        function("getFullYear(time, zone?)", Int, library::time_part),
        function("getMonth(time, zone?)", Int, library::time_part),
        function("getDate(time, zone?)", Int, library::time_part),
        function("getDayOfMonth(time, zone?)", Int, library::time_part),
        function("getDayOfWeek(time, zone?)", Int, library::time_part),
        function("getDayOfYear(time, zone?)", Int, library::time_part),
        function("getHours(time, zone?)", Int, library::time_part),
        function("getMinutes(time, zone?)", Int, library::time_part),
        function("getSeconds(time, zone?)", Int, library::time_part),
        function("getMilliseconds(time, zone?)", Int, library::time_part),
    ]
};

pub(super) fn find(name: &str) -> std::result::Result<&'static Function, String> {
    FUNCTIONS.iter().find(|function| function.name() == name).ok_or_else(|| {
        let known = FUNCTIONS.iter().map(Function::name).chain([
            "has",
            "all",
            "exists",
            "exists_one",
            "map",
            "filter",
            "orValue",
        ]);
        let in_namespace = FUNCTIONS
            .iter()
            .map(Function::name)
            .find(|known| known.split_once('.').is_some_and(|(_, short)| short == name));
        format!("unknown function `{name}`{}", did_you_mean(in_namespace.unwrap_or(name), known))
    })
}

pub(super) fn is_namespace(name: &str) -> bool {
    FUNCTIONS.iter().any(|function| {
        function.name().split_once('.').is_some_and(|(namespace, _)| namespace == name)
    })
}

impl Function {
    pub fn name(&self) -> &'static str {
        &self.usage[..self.name_length]
    }

    pub fn parameters(&self) -> impl Iterator<Item = &'static str> {
        self.usage[self.name_length + 1..self.usage.len() - 1]
            .split(", ")
            .map(|parameter| parameter.trim_end_matches('?'))
    }

    pub fn takes(&self, count: usize) -> bool {
        let most = self.parameters().count();
        (most - self.usage.matches('?').count()..=most).contains(&count)
    }

    /// Null in is null out, so that an optional field needs no guard before it is hashed or reformatted.
    pub fn call<'a>(&self, call: &Call<'_, 'a>) -> Result<Value<'a>> {
        if call.arguments[0].is_null() && !matches!(call.name, "type" | "toJson") {
            return Ok(Value::NULL);
        }
        (self.run)(call).map_err(|mut fault| {
            fault.reason = format!("{}: {}", call.name, fault.reason);
            fault
        })
    }
}

impl Call<'_, '_> {
    fn text(&self, index: usize) -> Result<&str> {
        self.arguments[index].as_str()
    }

    fn optional_text(&self, index: usize) -> Result<Option<&str>> {
        self.arguments.get(index).map(Value::as_str).transpose()
    }

    fn pattern(&self) -> &Pattern {
        self.pattern.expect("a call's pattern is compiled with it")
    }
}
