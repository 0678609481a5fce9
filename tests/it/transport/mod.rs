//! Receiving, delivering and operating the server.

mod receive;
