//! Reads one IDL file, in the syntax with a `protocol` or the one without.

use serde_json::{Map, Value, json};

use super::tokens::{Token, tokens};
use super::{Definition, File, Import, is_primitive, named};
use crate::ParseError;
use crate::avro::parse::{namespace_of, qualify};

/// For types within types, and for JSON values.
const MAX_DEPTH: usize = 64;

type Object = Map<String, Value>;
type Parsed<T> = Result<T, ParseError>;

pub(super) fn parse(text: &str) -> Parsed<File> {
    let mut parser = Parser {
        tokens: tokens(text)?,
        next: 0,
        namespace: String::new(),
        uses: Vec::new(),
        file: File::default(),
    };
    parser.file()?;
    Ok(parser.file)
}

struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    next: usize,
    namespace: String,
    /// The names that the declaration being read refers to, each with its line.
    uses: Vec<(String, usize)>,
    file: File,
}

impl<'a> Parser<'a> {
    fn file(&mut self) -> Parsed<()> {
        let annotations = self.annotations()?;
        let is_protocol = self.eat("protocol");
        if is_protocol {
            self.namespace = namespace_of(&self.full_name(&annotations)?).into();
            self.expect("{")?;
        } else {
            self.next = 0;
            if self.eat("namespace") {
                self.namespace = self.name()?;
                self.expect(";")?;
            }
            if self.eat("schema") {
                let line = self.peek().line;
                let json = self.full_type(0)?.placed(None);
                self.file.main = Some(self.definition(String::new(), json, line));
                self.expect(";")?;
            }
        }
        while !matches!(self.peek().text, "}" | "") {
            self.statement(is_protocol)?;
        }
        if is_protocol {
            self.expect("}")?;
        }
        self.take("the end of the file", |token| token.text.is_empty().then_some(()))
    }

    fn statement(&mut self, is_in_protocol: bool) -> Parsed<()> {
        let first = self.peek();
        if self.eat("import") {
            let is_idl = self.take("`idl`, `protocol` or `schema`", |token| {
                matches!(token.text, "idl" | "protocol" | "schema").then_some(token.text == "idl")
            })?;
            let path = self.take("a path in quotes", Token::string)?;
            self.file.imports.push(Import { path, is_idl, line: first.line });
            return self.expect(";");
        }
        let annotations = self.annotations()?;
        match self.peek().text {
            "record" | "error" | "enum" | "fixed" => self.declaration(first.doc(), annotations),
            _ if is_in_protocol => self.message(),
            _ => Err(self.unexpected("`record`, `enum`, `fixed` or `import`")),
        }
    }

    /// A protocol's calls are part of no schema.
    fn message(&mut self) -> Parsed<()> {
        let start = self.next;
        if self.full_type(0).and_then(|_| self.name()).and_then(|_| self.expect("(")).is_err() {
            self.next = start;
            return Err(self.unexpected("`record`, `enum`, `fixed`, `import` or a message"));
        }
        self.uses.clear();
        while !matches!(self.peek().text, ";" | "") {
            self.next += 1;
        }
        self.expect(";")
    }

    fn declaration(&mut self, doc: Option<String>, mut annotations: Object) -> Parsed<()> {
        let keyword = self.take("a declaration", Some)?;
        let full_name = self.full_name(&annotations)?;
        annotations.shift_remove("namespace");
        let mut json = named(keyword.text, &full_name);
        json.extend(doc.map(|doc| ("doc".into(), doc.into())));
        let mut field_lines = Vec::new();
        match keyword.text {
            "fixed" => {
                self.expect("(")?;
                json.insert("size".into(), self.count()?.into());
                self.expect(")")?;
                self.expect(";")?;
            }
            "enum" => {
                self.expect("{")?;
                let symbols =
                    self.list("}", |parser| parser.annotations().and_then(|_| parser.name()))?;
                json.insert("symbols".into(), symbols.into());
                if self.eat("=") {
                    json.insert("default".into(), self.name()?.into());
                    self.expect(";")?;
                }
            }
            _ => {
                let outer = std::mem::replace(&mut self.namespace, namespace_of(&full_name).into());
                let fields;
                (fields, field_lines) =
                    self.fields()?.into_iter().unzip::<Value, usize, Vec<_>, Vec<_>>();
                json.insert("fields".into(), fields.into());
                self.namespace = outer;
            }
        }
        add(&mut json, annotations);
        let definition = self.definition(full_name, json.into(), keyword.line);
        self.file.types.push(Definition { field_lines, ..definition });
        Ok(())
    }

    fn definition(&mut self, full_name: String, json: Value, line: usize) -> Definition {
        Definition {
            full_name,
            json,
            line,
            field_lines: Vec::new(),
            uses: std::mem::take(&mut self.uses),
        }
    }

    /// Each with its line. One type may be followed by several names.
    fn fields(&mut self) -> Parsed<Vec<(Value, usize)>> {
        self.expect("{")?;
        let mut fields = Vec::new();
        while !self.eat("}") {
            let (first, ty) = (self.peek(), self.full_type(0)?);
            fields.push(self.field(&ty, first)?);
            while self.eat(",") {
                fields.push(self.field(&ty, first)?);
            }
            self.expect(";")?;
        }
        Ok(fields)
    }

    fn field(&mut self, ty: &Written, type_start: Token) -> Parsed<(Value, usize)> {
        let doc = self.peek().doc().or_else(|| type_start.doc());
        let mut annotations = self.annotations()?;
        let (line, name) = (self.peek().line, self.name()?);
        let default = if self.eat("=") { Some(self.value(0)?) } else { None };
        let mut field = Object::from_iter([
            ("name".into(), name.into()),
            ("type".into(), ty.placed(default.as_ref())),
        ]);
        field.extend(doc.map(|doc| ("doc".into(), doc.into())));
        field.extend(default.map(|default| ("default".into(), default)));
        if let Some(order) = annotations.shift_remove("order") {
            match order.as_str().unwrap_or_default().to_lowercase().as_str() {
                "ascending" => {}
                order @ ("descending" | "ignore") => _ = field.insert("order".into(), order.into()),
                _ => {
                    return Err(
                        ParseError::new("@order is ascending, descending or ignore").at(Some(line))
                    );
                }
            }
        }
        add(&mut field, annotations);
        Ok((field.into(), line))
    }

    fn full_type(&mut self, depth: usize) -> Parsed<Written> {
        self.check_depth(depth)?;
        let annotations = self.annotations()?;
        let (token, name) = (self.peek(), self.take("a type", Token::name)?);
        let logical = |base: &str, name: &str| json!({"type": base, "logicalType": name});
        let mut json = match token.text {
            "union" => {
                self.expect("{")?;
                let branches =
                    self.list("}", |parser| Ok(parser.full_type(depth + 1)?.placed(None)))?;
                return Ok(Written { json: branches.into(), is_optional: false });
            }
            "array" | "map" => {
                self.expect("<")?;
                let inner = self.full_type(depth + 1)?.placed(None);
                self.expect(">")?;
                let key = if name == "map" { "values" } else { "items" };
                json!({"type": name, key: inner})
            }
            "date" => logical("int", "date"),
            "time_ms" => logical("int", "time-millis"),
            "timestamp_ms" => logical("long", "timestamp-millis"),
            "local_timestamp_ms" => logical("long", "local-timestamp-millis"),
            "uuid" => logical("string", "uuid"),
            "decimal" => {
                self.expect("(")?;
                let precision = self.count()?;
                let scale = if self.eat(",") { self.count()? } else { 0 };
                self.expect(")")?;
                if precision == 0 || scale > precision {
                    let message = "a decimal's precision is at least 1, and at least its scale";
                    return Err(ParseError::new(message).at(Some(token.line)));
                }
                json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
            }
            word if is_primitive(word) && annotations.is_empty() => word.into(),
            word if is_primitive(word) => json!({"type": word}),
            _ if !annotations.is_empty() => {
                let message = format!(
                    "a use of {name} takes no annotation; one for the field goes before the field's name"
                );
                return Err(ParseError::new(message).at(Some(token.line)));
            }
            _ => {
                let full_name = qualify(&name, &self.namespace);
                self.uses.push((full_name.clone(), token.line));
                full_name.into()
            }
        };
        if let Value::Object(object) = &mut json {
            add(object, annotations);
        }
        Ok(Written { json, is_optional: self.eat("?") })
    }

    fn annotations(&mut self) -> Parsed<Object> {
        let mut annotations = Object::new();
        while self.eat("@") {
            let name = self.name()?;
            self.expect("(")?;
            annotations.insert(name, self.value(0)?);
            self.expect(")")?;
        }
        Ok(annotations)
    }

    fn value(&mut self, depth: usize) -> Parsed<Value> {
        self.check_depth(depth)?;
        if self.eat("[") {
            return self.list("]", |parser| parser.value(depth + 1)).map(Value::from);
        }
        if self.eat("{") {
            let members = self.list("}", |parser| {
                let name = parser.take("a name in quotes", Token::string)?;
                parser.expect(":")?;
                Ok((name, parser.value(depth + 1)?))
            })?;
            return Ok(Object::from_iter(members).into());
        }
        self.take("a JSON value", |token| match token.text {
            "null" => Some(Value::Null),
            "true" | "false" => Some((token.text == "true").into()),
            _ => token.string().map(Value::from).or_else(|| token.number()),
        })
    }

    /// Items with commas between them, and then `end`.
    fn list<T>(&mut self, end: &str, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            if !items.is_empty() && !self.eat(",") {
                return Err(self.unexpected(&format!("`,` or `{end}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn full_name(&mut self, annotations: &Object) -> Parsed<String> {
        let namespace = match annotations.get("namespace") {
            None => self.namespace.clone(),
            Some(Value::String(namespace)) => namespace.clone(),
            Some(_) => {
                return Err(ParseError::new("@namespace takes a string").at(Some(self.peek().line)));
            }
        };
        Ok(qualify(&self.name()?, &namespace))
    }

    fn name(&mut self) -> Parsed<String> {
        self.take("a name", Token::name)
    }

    fn count(&mut self) -> Parsed<u64> {
        self.take("a whole number", |token| token.number()?.as_u64())
    }

    fn peek(&self) -> Token<'a> {
        self.tokens[self.next.min(self.tokens.len() - 1)]
    }

    fn eat(&mut self, text: &str) -> bool {
        let is_next = self.peek().text == text;
        self.next += usize::from(is_next);
        is_next
    }

    fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    fn take<T>(&mut self, what: &str, read: impl FnOnce(Token<'a>) -> Option<T>) -> Parsed<T> {
        let value = read(self.peek()).ok_or_else(|| self.unexpected(what))?;
        self.next += 1;
        Ok(value)
    }

    fn unexpected(&self, wanted: &str) -> ParseError {
        let found = match self.peek().text {
            "" => "the end of the file".into(),
            text => format!("`{text:.60}`"),
        };
        ParseError::new(format!("expected {wanted}, but found {found}")).at(Some(self.peek().line))
    }

    fn check_depth(&self, depth: usize) -> Parsed<()> {
        if depth < MAX_DEPTH {
            return Ok(());
        }
        Err(ParseError::new(format!("this is nested more than {MAX_DEPTH} deep"))
            .at(Some(self.peek().line)))
    }
}

/// A type, and whether `?` follows it.
struct Written {
    json: Value,
    is_optional: bool,
}

impl Written {
    /// A union's default must be of its first branch, so `null` comes last where the default is something else.
    fn placed(&self, default: Option<&Value>) -> Value {
        match (self.is_optional, default) {
            (false, _) => self.json.clone(),
            (true, None | Some(Value::Null)) => json!(["null", self.json]),
            (true, Some(_)) => json!([self.json, "null"]),
        }
    }
}

/// An annotation becomes a property, but never replaces what the declaration itself says.
fn add(object: &mut Object, annotations: Object) {
    for (name, value) in annotations {
        object.entry(name).or_insert(value);
    }
}
