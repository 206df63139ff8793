//! Families of steps, which the generalisation trial disables one at a time.

/// A group of related steps whose inverses can be disabled together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StepFamily {
    /// UTF-8 decoded as a legacy charset.
    Utf8Misread,
    /// A legacy charset decoded as another.
    LegacyMisread,
    /// Changes to text that was already garbled, such as Unicode normalisation.
    Cleanup,
    /// Byte-wise edits of encoded text.
    ByteEdit,
    /// Escapes left in text.
    Escape,
}

impl StepFamily {
    /// Returns true if chains may contain steps of this family. Detection never depends on it.
    #[cfg(not(feature = "ablation"))]
    pub(crate) const fn is_enabled(self) -> bool {
        true
    }

    /// Returns false for the family that the environment variable `MOJISCOPE_DISABLED_STEPS` names.
    #[cfg(feature = "ablation")]
    pub(crate) fn is_enabled(self) -> bool {
        static DISABLED: std::sync::LazyLock<String> =
            std::sync::LazyLock::new(|| std::env::var("MOJISCOPE_DISABLED_STEPS").unwrap_or_default());
        DISABLED.is_empty() || *DISABLED != format!("{self:?}")
    }
}
