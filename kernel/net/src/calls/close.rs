//! Shutting down and closing.

use crate::{
    Device, Error, Ready, Result, Shutdown, Socket, Stack,
    table::{Kind, Owner},
    tcp::State,
};

impl<D: Device> Stack<D> {
    pub fn shutdown(&mut self, socket: Socket, how: Shutdown) -> Result<()> {
        match &mut self.table.get_mut(socket)?.kind {
            Kind::Idle => Err(Error::NotConnected),
            Kind::Listener(_) if how == Shutdown::Write => Ok(()),
            Kind::Listener(_) => self.disconnect(socket),
            Kind::Connection(connection) if connection.is_opening() => self.disconnect(socket),
            Kind::Connection(connection) if connection.state == State::Closed => Err(Error::NotConnected),
            Kind::Connection(connection) => {
                connection.shutdown(how);
                self.settle(socket.index);
                Ok(())
            }
            // As on Linux, it takes effect even on an unconnected socket, where it reports an error.
            Kind::Udp(udp) => {
                udp.read_closed |= how != Shutdown::Write;
                udp.write_closed |= how != Shutdown::Read;
                let result = udp.flow.map(drop).ok_or(Error::NotConnected);
                self.post(socket.index, Ready::all().difference(Ready::ERR));
                result
            }
        }
    }

    /// Closes every socket that the program has.
    #[cold]
    pub fn close_all(&mut self) {
        (0..self.table.slot_count()).for_each(|index| self.close(self.table.handle(index)));
    }

    /// Gives up the handle. A connection lives on until what was written has been delivered.
    pub fn close(&mut self, socket: Socket) {
        let Ok(entry) = self.table.get_mut(socket) else { return };
        let index = socket.index;
        entry.owner = Owner::Nobody;
        self.eventful.remove(index);
        if entry.binding.port != 0 {
            self.ports.remove(entry.binding.port, index);
        }
        match &mut entry.kind {
            Kind::Connection(_) => {
                self.with_connection(index, |connection, _, cx| connection.close(cx));
                return self.recycle();
            }
            Kind::Listener(_) => self.stop_listening(index),
            Kind::Udp(udp) => {
                udp.clear(&mut self.memory);
                self.leave_groups(index);
            }
            Kind::Idle => {}
        }
        self.free_socket(index);
        self.recycle();
    }
}
