//! Tests of the archive reader through the library API.

mod compression;
mod containers;
mod corruption;
mod fixtures;
mod fuzz;
mod inputs;
mod resource_limits;
mod segments;
mod zip_and_tar;
