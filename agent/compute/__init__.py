"""Work that makes files: code, charts and documents. All of it runs in a child process, on a scratch folder."""
