mod files;
mod patterns;
