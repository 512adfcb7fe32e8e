//! The link between a value in memory and the record that stands for it in a file.
//!
//! bincode writes a struct's fields by position and an enum's variants by number. A record type fixes that order, so
//! the types in memory can change without changing any file.

/// The stored form of a `T`.
pub trait Record<T> {
    fn of(value: &T) -> Self;
    fn restore(self) -> T;
}

macro_rules! stored_as_they_are {
    ($($plain:ty),*) => {$(
        impl Record<$plain> for $plain {
            fn of(value: &Self) -> Self {
                value.clone()
            }

            fn restore(self) -> Self {
                self
            }
        }
    )*};
}
stored_as_they_are!(bool, u16, u32, u64, f32, f64, [f64; 2], [i8; 16], String);

impl<T, R: Record<T>> Record<Option<T>> for Option<R> {
    fn of(value: &Option<T>) -> Self {
        value.as_ref().map(R::of)
    }

    fn restore(self) -> Option<T> {
        self.map(R::restore)
    }
}

impl<T, R: Record<T>> Record<Vec<T>> for Vec<R> {
    fn of(values: &Vec<T>) -> Self {
        values.iter().map(R::of).collect()
    }

    fn restore(self) -> Vec<T> {
        self.into_iter().map(R::restore).collect()
    }
}

/// Declares a record whose fields or variants have the same names as those of the type in memory. If that type gains
/// or loses one, the record stops compiling, and someone has to decide what old files mean. `lacking` then gives the
/// value that a field has in a file from before it existed.
macro_rules! record {
    (struct $name:ident for $value:ty { $($field:ident: $stored:ty),* $(,)? } $(lacking { $($lacked:ident: $meaning:expr),* })?) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $name {
            $($field: $stored),*
        }

        impl $crate::format::record::Record<$value> for $name {
            fn of(value: &$value) -> Self {
                Self { $($field: $crate::format::record::Record::of(&value.$field)),* }
            }

            fn restore(self) -> $value {
                type Value = $value;
                Value { $($field: self.$field.restore(),)* $($($lacked: $meaning),*)? }
            }
        }
    };
    (enum $name:ident for $value:ty { $($variant:ident $({ $($field:ident: $stored:ty),* })?),* $(,)? }) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($variant $({ $($field: $stored),* })?),*
        }

        impl $crate::format::record::Record<$value> for $name {
            fn of(value: &$value) -> Self {
                type Value = $value;
                match value {
                    $(Value::$variant $({ $($field),* })? => Self::$variant $({ $($field: $crate::format::record::Record::of($field)),* })?),*
                }
            }

            fn restore(self) -> $value {
                type Value = $value;
                match self {
                    $(Self::$variant $({ $($field),* })? => Value::$variant $({ $($field: $field.restore()),* })?),*
                }
            }
        }
    };
}
pub(super) use record;
