//! Values that are one of a few words, which help lists, shells complete and errors suggest.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use std::{error::Error, str::FromStr};

pub fn among<T>(words: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: FromStr<Err: Into<Box<dyn Error + Send + Sync>>> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(words).try_map(|word| word.parse())
}
