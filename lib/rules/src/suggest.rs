//! Guesses which name a misspelled one was meant to be.

/// The nearest of the names, if a slip of the fingers would explain the difference.
pub fn closest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let near = |name: &'a str| {
        let slips = name.len().div_ceil(4).min(3);
        let distance = (typed.len() <= name.len() + slips)
            .then(|| strsim::osa_distance(&typed, &name.to_lowercase()))?;
        (distance <= slips && distance < name.len()).then_some((distance, name))
    };
    names.into_iter().filter_map(near).min_by_key(|(distance, _)| *distance).map(|(_, name)| name)
}

/// A message's ending that suggests the nearest name, or nothing.
pub fn did_you_mean<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    closest(typed, names).map(|name| format!("; did you mean `{name}`?")).unwrap_or_default()
}
