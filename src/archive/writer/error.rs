//! The error type of the writer.

use std::io;
use std::path::{Path, PathBuf};

use crate::Parameter;

/// An error that prevented writing a file or a record.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WriteError {
    /// The output path is also an input.
    #[error("{} is also an input, and inputs are never written to; choose another output", .0.display())]
    IsInput(PathBuf),
    /// An output that is not an archive would replace one.
    #[error("{} is an archive, and this output would replace it; give the output another file name", .0.display())]
    IsArchive(PathBuf),
    /// The output's name is taken.
    #[error("{} exists already; choose another name, or overwrite it {}", .0.display(), Parameter::Force)]
    Exists(PathBuf),
    /// The output path is a directory.
    #[error("{} is a directory; give the name of a file", .0.display())]
    IsFolder(PathBuf),
    /// File rotation is enabled, but the file name has no `%s` placeholder.
    #[error("{} must contain %s to name several files, as in out-%s.warc.gz", .0.display())]
    NoPattern(PathBuf),
    /// The field name is not a valid token.
    #[error("{0:?} is not a valid name for a WARC field")]
    BadName(String),
    /// The value of the named field contains CR or LF.
    #[error("the value for {0} contains a line break")]
    LineBreak(String),
    /// The header lacks this mandatory field.
    #[error("a record must have a {0} field")]
    MissingField(&'static str),
    /// The block could not be read, or is shorter than its `Content-Length`.
    #[error("cannot read the record's block: {0}")]
    Block(io::Error),
    /// The record was encoded for a writer with a different compression.
    #[error("the record's compression differs from the writer's; encode it with Writer::encoder")]
    WrongCompression,
    /// An earlier error left the archive incomplete.
    #[error("the archive is unfinished because of an earlier error")]
    Poisoned,
    /// An I/O operation failed, as on a full disk.
    #[error("cannot write {}: {cause}", path.display())]
    Io {
        /// The file that was being written.
        path: PathBuf,
        /// The underlying I/O error.
        cause: io::Error,
    },
}

impl WriteError {
    pub(crate) fn with_path(path: &Path) -> impl FnOnce(io::Error) -> Self + '_ {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }
}
