"""The reader of Outlook's .msg: mail, meetings, contacts, tasks and other items."""
